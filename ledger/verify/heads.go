package verify

import (
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
)

// heads notes how the ledger stood at each size that some checkpoint claims.
type heads struct {
	keys  *trust
	tree  checkpoint.Tree
	marks map[int64]*mark
}

type mark struct {
	root tlog.Hash
	rows int64 // bound rows below it
}

// expect is told of each checkpoint before any key is known. One that does not
// parse is reported by its own check.
func (h *heads) expect(signed []byte) {
	if claimed, err := checkpoint.ParseHead(signed); err == nil {
		h.marks[claimed.Size] = &mark{}
	}
}

func (h *heads) see(e *entry, f *findings) {
	h.tree.Add(e.leaf, nil)
	if m := h.marks[h.tree.Size()]; m != nil {
		*m = mark{h.tree.Head("").Root, f.report.Witnessed.Self}
	}
}

func (*heads) conclude(*findings) {}

// hold checks that the ledger is the history that an expected head names, or goes on from it.
func (h *heads) hold(head checkpoint.Head) error {
	switch err := h.keys.checkOrigin(head); {
	case err != nil:
		return err
	case head.Size == 0:
		return errors.New("the checkpoint does not even cover the genesis")
	case head.Size > h.tree.Size():
		return shorterError{h.tree.Size(), head.Size}
	case head.Root != h.marks[head.Size].root:
		return fmt.Errorf("the ledger is different: entries 0 to %d are not those that the checkpoint signed", head.Size-1)
	}
	return nil
}

type shorterError struct{ has, signed int64 }

func (e shorterError) Error() string {
	return fmt.Sprintf("the ledger is shorter: it has %s, and the checkpoint signed %d", count(e.has, "entry", "entries"), e.signed)
}
