package audit

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"verax/ledger/record"
	"verax/ledger/verify"
)

// classify gives the class of the rows in an effects entry.
func (x *explainer) classify(rows record.Stored) verify.Class {
	if x.cosignedErr != nil {
		x.find(verify.Witness, verify.Nowhere, fmt.Sprintf("the stored cosignatures cannot be read: %v", x.cosignedErr))
	}
	for _, cosigned := range x.cosigned {
		if cosigned.Role != record.Witness {
			continue
		}
		id := cosigned.Key.Key.ID().String()
		if covers, err := x.covers(cosigned, rows); err != nil {
			x.find(verify.Witness, rows.Index, fmt.Sprintf("the stored cosignature of key %s: %v", id, err))
		} else if covers {
			x.TrustRoot.WitnessKey = id
			return verify.SameOrg
		}
	}
	return verify.Self
}

func (x *explainer) covers(cosigned record.Cosigned, rows record.Stored) (bool, error) {
	head, err := cosigned.Open(x.keys.Checkpoint)
	// A running body may have stored a head that is newer than the view.
	if err != nil || head.Size <= rows.Index || head.Size > x.view.size && !x.view.excerpt {
		return false, err
	}
	// The stored hashes are not signed, so the proof starts from the entry's own bytes.
	proof, err := x.view.prove(head.Size, rows.Index)
	if err != nil {
		return false, err
	}
	if head.Origin != x.TrustRoot.Origin || tlog.CheckRecord(proof, head.Size, head.Root, rows.Index, tlog.RecordHash(rows.Signed)) != nil {
		return false, errors.New("it is of a different history")
	}
	watchers, err := signedControls(x.view, x.examiner, &record.Watcher{})
	return slices.ContainsFunc(watchers, func(w control[*record.Watcher]) bool { return *w.action == cosigned.Watcher() }), err
}
