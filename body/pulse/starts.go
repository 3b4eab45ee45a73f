package pulse

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"slices"

	"verax/body/config"
	"verax/checkpoint/durable"
	"verax/ledger"
	"verax/ledger/record"
)

type startLine struct {
	Action       string `json:"action"`
	AtMs         int64  `json:"atMs"`
	PrevBeatAtMs *int64 `json:"prevBeatAtMs"`
	GapMs        *int64 `json:"gapMs"`
	PID          int    `json:"pid"`
}

// MirrorStarts adds to starts.jsonl the signed starts that it lacks: this one, and
// any that a crash kept from it.
func MirrorStarts(l *ledger.Ledger, dir config.Dir) error {
	files := l.Site().FS
	mirror, _ := durable.ReadUpTo(files, dir.Starts(), 1<<28) // what cannot be read is written anew
	view := l.View()
	var missing [][]byte
	kept := 0
	for index, err := range view.Controls(&record.Start{}, view.Size()) {
		if err != nil {
			return err
		}
		line, err := lineOf(view, index)
		if err != nil {
			return err
		}
		if at := bytes.LastIndex(mirror, line); at >= 0 {
			kept = at + len(line)
			break
		}
		missing = append(missing, line)
	}
	slices.Reverse(missing)
	return durable.Replace(files, dir.Starts(), append(mirror[:kept], bytes.Join(missing, nil)...))
}

func lineOf(view *ledger.View, index int64) ([]byte, error) {
	_, entry, err := view.Entry(index)
	if err != nil {
		return nil, err
	}
	start, ok := record.ActionOf[*record.Start](entry)
	if !ok {
		return nil, fmt.Errorf("entry %d is listed as a start, and is none", index)
	}
	line, err := json.Marshal(startLine{start.Name(), entry.Control.AtMs, start.PrevBeatAtMs, start.GapMs, start.PID})
	return append(line, '\n'), err
}
