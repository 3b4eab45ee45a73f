package ledger

import (
	"context"
	"fmt"
	"slices"

	"verax/checkpoint"
	"verax/ledger/record"
)

const cosignedPrefix = "cosigned/"

// Cosigned gives what each watcher has last cosigned. The signatures are not checked again.
func (v *View) Cosigned() (all []record.Cosigned, err error) {
	err = LoadEach(v, cosignedPrefix, func(_ string, cosigned *record.Cosigned) { all = append(all, *cosigned) })
	return all, err
}

// KeepCosignature checks the signature lines that a watcher gave for a published
// head, and stores its cosignature unless that of a later head is stored.
func (l *Ledger) KeepCosignature(ctx context.Context, role record.Role, key checkpoint.PublicKey, head Published, lines []byte) error {
	cosignature, err := checkpoint.OpenCosignature(slices.Concat(head.Signed, lines), key)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s%s/%s", cosignedPrefix, role, key.ID())
	return l.Update(ctx, func(tx *Tx) error {
		if old, _ := Load[record.Cosigned](tx, name); old != nil { // one that cannot be read is replaced
			if held, _ := checkpoint.ParseHead([]byte(old.Checkpoint)); held.Size >= head.Size {
				return nil
			}
		}
		if err := NoteWatcher(tx, role, key); err != nil {
			return err
		}
		return Store(tx, name, &record.Cosigned{Role: role, Key: cosignature.By, Checkpoint: string(head.Signed) + string(cosignature.Line)})
	})
}

// NoteWatcher records a watcher's key the first time that it is seen in a role.
func NoteWatcher(tx *Tx, role record.Role, key checkpoint.PublicKey) error {
	name := fmt.Sprintf("watcher/%s/%s", role, key.ID())
	if known, err := tx.Get(name); known != nil || err != nil {
		return err
	}
	tx.Set(name, []byte{1})
	_, err := tx.Append(Control{record.Body(), &record.Watcher{Role: role, Key: key}})
	return err
}
