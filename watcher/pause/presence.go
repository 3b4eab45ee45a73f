package pause

import (
	"encoding/json/v2"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint"
	"verax/checkpoint/durable"
)

// presenceName is the one file in a pause directory that does not halt.
const presenceName = ".watchdog"

const presenceType = "application/verax-watchdog+json"

// A Presence is a watchdog's signed word that it was watching a body. The pause
// directory is the only place where it can leave that.
type Presence struct {
	Origin string               `json:"origin"`
	AtMs   int64                `json:"atMs"`
	Key    checkpoint.PublicKey `json:"key"`
}

// PresencePath names the presence in a pause directory.
func PresencePath(dir string) string { return filepath.Join(dir, presenceName) }

// WritePresence says that the watchdog with this key is at work now.
func WritePresence(dir, origin string, key checkpoint.PrivateKey, now time.Time) error {
	payload, err := json.Marshal(Presence{origin, now.UnixMilli(), key.Public()})
	if err != nil {
		return err
	}
	return durable.Show(PresencePath(dir), checkpoint.NewSealer(key, presenceType).Seal(payload))
}

// ReadPresence gives nil unless there is a signed one for this origin that is not from the future.
func ReadPresence(dir, origin string, now time.Time) *Presence {
	raw, _ := durable.Read(vfs.Default, PresencePath(dir))
	envelope, err := checkpoint.ParseEnvelope(raw)
	var p Presence
	if err != nil || json.Unmarshal(envelope.Payload, &p) != nil || !spells(envelope.Payload, p) ||
		checkpoint.NewOpener(p.Key, presenceType).Verify(envelope) != nil {
		return nil
	}
	if p.Origin != origin || p.AtMs > now.Add(time.Minute).UnixMilli() {
		return nil
	}
	return &p
}
