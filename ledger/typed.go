package ledger

import (
	"encoding/json/v2"
	"fmt"
)

// A Getter reads state: a Tx or a View.
type Getter interface {
	Get(key string) ([]byte, error)
}

// Load reads state that Store wrote. It gives nil if the key is absent.
func Load[T any](from Getter, key string) (*T, error) {
	raw, err := from.Get(key)
	if raw == nil {
		return nil, err
	}
	return Decode[T](State{key, raw})
}

// Decode reads state that Store wrote.
func Decode[T any](state State) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(state.Value, value); err != nil {
		return nil, fmt.Errorf("the state %q is unreadable: %w", state.Key, err)
	}
	return value, nil
}

// Store sets state as JSON.
func Store[T any](tx *Tx, key string, value *T) error {
	raw, err := json.Marshal(value)
	if err == nil {
		tx.Set(key, raw)
	}
	return err
}

// LoadEach hands take every state that Store wrote under prefix, with the rest of its key.
func LoadEach[T any](from *View, prefix string, take func(name string, value *T)) error {
	for state, err := range from.States(prefix) {
		if err != nil {
			return err
		}
		value, err := Decode[T](state)
		if err != nil {
			return err
		}
		take(state.Key[len(prefix):], value)
	}
	return nil
}
