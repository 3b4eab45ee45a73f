package witness

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// The files of a key directory, beside the key.
const (
	lockFile       = "lock"
	vkeyFile       = "witness.vkey"
	stateFile      = "state.json"
	checkpointFile = "checkpoint"
	refusalFile    = "refusal.json"
	offeredFile    = "refused.checkpoint"
)

// maxState has room for as many open allows as a replay accepts.
const maxState = 1 << 28

// A state is all that a witness remembers of a ledger. Until the first cosignature only Body is set.
type state struct {
	Body       checkpoint.VerifierKey `json:"body"`
	Keys       record.PublicKeys      `json:"keys"`
	Head       checkpoint.Head        `json:"head"`
	Edge       []tlog.Hash            `json:"edge"`
	Open       []verify.Allow         `json:"open"`
	Checkpoint string                 `json:"checkpoint"`
}

// A Refusal is why a witness has stopped cosigning for good.
type Refusal struct {
	Cause  Cause  `json:"cause"`
	Reason string `json:"reason"`
	// Entry and Ref say where, if one entry or call is at fault.
	Entry *int64 `json:"entry,omitzero"`
	Ref   string `json:"ref,omitempty"`
	// Evidence is the file with the signed head that was offered.
	Evidence string `json:"evidence,omitempty"`
}

func (r *Refusal) Error() string {
	switch {
	case r.Entry == nil:
		return r.Reason
	case r.Ref == "":
		return fmt.Sprintf("entry %d: %s", *r.Entry, r.Reason)
	}
	return fmt.Sprintf("entry %d (ref %s): %s", *r.Entry, r.Ref, r.Reason)
}

// A store is a key directory.
type store string

func (s store) path(name string) string { return filepath.Join(string(s), name) }

func (s store) write(name string, content []byte) error {
	return durable.Replace(vfs.Default, s.path(name), content)
}

func writeJSON[T any](s store, name string, value *T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(name, append(text, '\n'))
}

// readJSON gives nil if there is no such file.
func readJSON[T any](s store, name string) (*T, error) {
	text, err := durable.ReadUpTo(vfs.Default, s.path(name), maxState)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, s.damaged(name, err)
	}
	return value, nil
}

func (s store) damaged(name string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): give %s to \"verax verify --checkpoint\", then use another --key-dir",
		s.path(name), cause, s.path(checkpointFile))
}

// load gives nil before first sight. It finishes a save that a crash cut short.
func (s store) load() (*state, error) {
	held, err := readJSON[state](s, stateFile)
	if err != nil {
		return nil, err
	}
	shown, err := durable.Read(vfs.Default, s.path(checkpointFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Starting again from less could cosign a second history.
	if head, err := checkpoint.ParseHead(shown); err == nil && (held == nil || held.Head.Size < head.Size) {
		return nil, s.damaged(stateFile, errors.New("it is missing, or older than the checkpoint beside it"))
	}
	if held == nil {
		return nil, nil
	}
	if _, err := resume(held); err != nil {
		return nil, s.damaged(stateFile, err)
	}
	if held.Head.Size > 0 && string(shown) != held.Checkpoint {
		return held, s.write(checkpointFile, []byte(held.Checkpoint))
	}
	return held, nil
}

func (s store) save(held *state) error {
	if err := writeJSON(s, stateFile, held); err != nil || held.Head.Size == 0 {
		return err
	}
	return s.write(checkpointFile, []byte(held.Checkpoint))
}

func (s store) refuse(refusal *Refusal, offered []byte) error {
	refusal.Evidence = s.path(offeredFile)
	return errors.Join(s.write(offeredFile, offered), writeJSON(s, refusalFile, refusal))
}

// setAside moves all but the key into a new folder. The state goes last, so that
// after a crash the old origin is still pinned.
func (s store) setAside() (string, error) {
	folder, err := os.MkdirTemp(string(s), time.Now().UTC().Format("former-20060102-"))
	if err != nil {
		return "", err
	}
	for _, name := range []string{checkpointFile, offeredFile, refusalFile, stateFile} {
		if err := os.Rename(s.path(name), filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return folder, errors.Join(durable.SyncDir(vfs.Default, folder), durable.SyncDir(vfs.Default, string(s)))
}
