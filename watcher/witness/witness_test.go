package witness

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/checkpoint/socket"
	"verax/ledger/record"
)

const origin = "verax/test"

// A history is built by hand, since a real ledger refuses to write a wrong one.
type history struct {
	record.Signers
	keys    record.Keys
	entries [][]byte
	tree    checkpoint.Tree
}

func (h *history) add(signed []byte) {
	h.entries = append(h.entries, signed)
	h.tree.Add(tlog.RecordHash(signed), nil)
}

func (h *history) place() record.Place {
	if len(h.entries) == 0 {
		return record.Place{}
	}
	return record.Place{Index: h.tree.Size(), Prev: record.Sum(h.entries[len(h.entries)-1])}
}

func (h *history) control(action record.Action) {
	h.add(h.Control.Seal(must.Get((&record.Control{Place: h.place(), AtMs: 1, Actor: record.Body(), Action: action}).Payload())))
}

func (h *history) allow() record.Row {
	ref, hash := uuid.NewV7(), record.Sum(nil)
	signed := h.Decision.Seal(must.Get((&record.Decision{
		Decider: record.Decider, Tool: "t", RequestHash: hash, PolicyHash: hash, InputsHash: hash, Verdict: record.Allow,
		Reason: "test", Ref: ref.String(), EffectHash: hash, AtMs: 1, Nonce: ref.String(), EffectClass: "t",
	}).Payload()))
	h.add(signed)
	return record.Row{Ref: ref, Allow: record.Sum(signed), Outcome: record.OK, Result: hash, AtMs: 1}
}

func (h *history) rows(rows ...record.Row) {
	h.add(h.Effects.Seal((&record.Effects{Place: h.place(), Rows: rows}).Payload()))
}

// offer shows the history to a new witness, and gives how that ended.
func (h *history) offer(t *testing.T) (cosigned bool, err error) {
	dir := t.TempDir()
	o := Options{Socket: filepath.Join(dir, "w.sock"), BodyKey: filepath.Join(dir, "body.vkey"), KeyDir: dir, Report: func(Event) {}}
	key := checkpoint.VerifierKey{Name: origin, Key: h.keys.Checkpoint.Public()}
	if err := os.WriteFile(o.BodyKey, []byte(key.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	listener := must.Get(socket.ListenShared(o.Socket))
	var serving sync.WaitGroup
	serving.Go(func() {
		listener.Serve(ctx, func(conn net.Conn, _ socket.Peer) {
			defer cancel()
			in := bufio.NewReader(conn)
			must.Get(Receive[Ask](in))
			_ = Send(conn, &Offer{Checkpoint: must.Get(h.tree.Head(origin).Sign(h.keys.Checkpoint))})
			for _, entry := range h.entries {
				_, _ = conn.Write(AppendFrame(nil, entry))
			}
			_, err := Receive[Reply](in)
			cosigned = err == nil
			if _, err := os.Stat(filepath.Join(dir, checkpointFile)); cosigned != (err == nil) {
				t.Errorf("cosigned is %v, but of the stored checkpoint: %v", cosigned, err)
			}
		})
	})
	err = Run(ctx, o)
	serving.Wait()
	return cosigned, err
}

func TestOnlyASoundHistoryIsCosigned(t *testing.T) {
	for name, c := range map[string]struct {
		build   func(h *history, row record.Row)
		want    string // REF stands for the allow's
		refusal bool
	}{
		"sound": {func(h *history, row record.Row) { h.rows(row); h.control(&record.Stop{}); h.allow() }, "", false},
		"wrong hash": {func(h *history, row record.Row) { row.Allow[0]++; h.rows(row) },
			"entry 2 (ref REF): the row does not name the record hash", true},
		"second row": {func(h *history, row record.Row) { h.rows(row); h.rows(row) }, "entry 3 (ref REF): the row has no open allow", true},
		"open at a start": {func(h *history, _ record.Row) { h.control(&record.Start{PID: 1}) },
			"entry 2 (ref REF): the allow in entry 1 has no row before this start", true},
		"another key": {func(h *history, row record.Row) { h.Signers = record.NewSigners(record.GenerateKeys()); h.rows(row) }, "entry 2: ", true},
		"other entries": {func(h *history, row record.Row) {
			h.rows(row)
			h.allow()
			h.allow()
			h.entries[3], h.entries[4] = h.entries[4], h.entries[3]
		},
			"the signed head says", true},
		"newer format": {func(h *history, _ record.Row) { h.add(h.Control.Seal([]byte(`{"action":"new"}`))) }, "same version", false},
	} {
		t.Run(name, func(t *testing.T) {
			h := &history{keys: record.GenerateKeys()}
			h.Signers = record.NewSigners(h.keys)
			h.control(&record.Genesis{Origin: origin, Format: record.Format, Keys: h.keys.Public()})
			row := h.allow()
			c.build(h, row)
			cosigned, err := h.offer(t)
			_, refused := errors.AsType[*Refusal](err)
			if sound := c.want == ""; cosigned != sound || (err == nil) != sound || refused != c.refusal {
				t.Fatalf("cosigned %v, refused %v: %v", cosigned, refused, err)
			}
			if want := strings.ReplaceAll(c.want, "REF", row.Ref.String()); err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %q, want %q", err, want)
			}
		})
	}
}
