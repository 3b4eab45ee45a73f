package downstream

import (
	"context"
	"encoding/json/jsontext"

	"verax/policy/rawjson"
)

// A Listener is given the params of each progress notice of one call, with the token that
// the server knows. It must not block, and may still be called just after the call has ended.
type Listener func(params jsontext.Value)

type listenerKey struct{}

// WithProgress makes a Call under the returned context ask its server for progress.
func WithProgress(ctx context.Context, l Listener) context.Context {
	return context.WithValue(ctx, listenerKey{}, l)
}

func (s *server) relayProgress(params jsontext.Value) {
	if len(params) > maxProgress {
		return
	}
	var id uint64
	for name, value := range rawjson.Members(params) { // without a token, nobody listens
		if string(name) == "progressToken" {
			id = ownID(value)
		}
	}
	if l, ok := s.listeners.Load(id); ok {
		l.(Listener)(params.Clone()) // so that it does not keep a whole batch alive
	}
}
