package ledger

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"uuid"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/ledger/record"
)

// A Site is where a ledger lies: a state directory on some filesystem.
type Site struct {
	FS  vfs.FS
	Dir string
}

// At gives the Site of a state directory on disk.
func At(dir string) Site { return Site{vfs.Default, dir} }

// Store is the folder that Pebble keeps.
func (s Site) Store() string { return s.FS.PathJoin(s.Dir, "ledger") }

// Checkpoint is the file with the newest signed head. It lies outside Pebble,
// which can lose the end of its log without a word.
func (s Site) Checkpoint() string { return s.FS.PathJoin(s.Dir, "public", "checkpoint") }

// Heartbeat is the file with the newest beat, which signs a head too.
func (s Site) Heartbeat() string { return s.FS.PathJoin(s.Dir, "public", "heartbeat.json") }

// The first byte of a Pebble key names its table. Integers in keys are big-endian.
// Only entries and state are primary; the rest follows from the entries.
const (
	tableEntries  = 'E' // index → envelope, context, arguments
	tableRefs     = 'R' // ref → index of the decision, then of its row's entry
	tableControls = 'c' // action, a zero byte, index → nothing
	tableCounts   = 'd' // Unix hour → the decisions of each verdict in each of its minutes
	tableHashes   = 'h' // tlog stored-hash index → the root of a full subtree
	tableMentions = 'm' // ref, index of a later entry about it → nothing
	tableCommit   = 'n' // number of the newest commit → nothing
	tableOpen     = 'o' // index of an allow that has no row yet → nothing
	tableState    = 's' // what updates Set
	tableTimes    = 't' // Unix second, index of the first entry of a run in it → nothing
)

// tableSpans keeps the two large tables in files of their own. Their keys only grow,
// so below the first level those files overlap no others, and Pebble moves them down
// instead of rewriting them.
func tableSpans(key []byte) (policy pebble.SpanPolicy, end []byte, _ error) {
	for _, table := range []byte{tableEntries, tableRefs} {
		if len(key) == 0 || key[0] <= table {
			return pebble.SpanPolicy{PreferFastCompression: table != tableEntries}, []byte{table + 1}, nil
		}
	}
	return pebble.SpanPolicy{PreferFastCompression: true}, nil, nil
}

// storedLevel is the lowest level of the tree that is stored. A hash below it is
// made again from at most eight entries, which saves 60 bytes for each entry.
const storedLevel = 4

func numberKey(table byte, numbers ...int64) []byte {
	key := append(make([]byte, 0, 1+8*len(numbers)), table)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, uint64(n))
	}
	return key
}

// lastNumber reads the integer that ends a key.
func lastNumber(key []byte) int64 {
	if len(key) < 1+8 {
		return -1
	}
	return int64(binary.BigEndian.Uint64(key[len(key)-8:]))
}

func refKey(ref uuid.UUID) []byte { return append([]byte{tableRefs}, ref[:]...) }

func mentionKey(ref uuid.UUID, index int64) []byte {
	return binary.BigEndian.AppendUint64(append([]byte{tableMentions}, ref[:]...), uint64(index))
}

func controlKey(action string, index int64) []byte {
	return binary.BigEndian.AppendUint64(fmt.Appendf(nil, "%c%s\x00", tableControls, action), uint64(index))
}

func stateKey(key string) []byte { return append([]byte{tableState}, key...) }

// encodeEntry joins the three parts. They share a value so that a call costs one
// write, and so that their repeated text compresses together.
func encodeEntry(to []byte, e record.Stored) []byte {
	for _, part := range [][]byte{e.Signed, e.Context} {
		to = append(binary.AppendUvarint(to, uint64(len(part))), part...)
	}
	return append(to, e.Arguments...)
}

func decodeEntry(index int64, value []byte) (record.Stored, error) {
	e := record.Stored{Index: index}
	for _, part := range []*[]byte{&e.Signed, &e.Context} {
		size, n := binary.Uvarint(value)
		if n <= 0 || size > uint64(len(value)-n) {
			return e, fmt.Errorf("entry %d: its stored value is cut short", index)
		}
		if n > 1 && value[n-1] == 0 {
			return e, fmt.Errorf("entry %d: its stored value has a padded length", index)
		}
		if value = value[n:]; size > 0 {
			*part, value = value[:size:size], value[size:]
		}
	}
	if len(value) > 0 {
		e.Arguments = value
	}
	return e, nil
}

func encodePosition(p record.Position) []byte {
	return binary.AppendVarint(binary.AppendVarint(nil, p.Decision), p.Effects)
}

func decodePosition(value []byte) (p record.Position, err error) {
	var n, m int
	if p.Decision, n = binary.Varint(value); n > 0 {
		p.Effects, m = binary.Varint(value[n:])
	}
	if m <= 0 || !bytes.Equal(encodePosition(p), value) {
		return p, fmt.Errorf("the ref index holds a damaged value, %x", value)
	}
	return p, nil
}
