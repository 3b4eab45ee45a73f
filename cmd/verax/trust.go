package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"verax/checkpoint"
	"verax/cmd/internal/cli"
	"verax/ledger/verify"
)

// trustFlags say which keys and checkpoints a ledger is held against.
type trustFlags struct {
	options verify.Options
	pins    []*pinFlag
	kept    []string
}

func (f *trustFlags) addTo(cmd *cobra.Command, more ...*pinFlag) {
	o := &f.options
	f.pins = append([]*pinFlag{
		{name: "key", into: &o.Pins.Record, usage: "require that the record key is `KEY`"},
		{name: "effect-key", into: &o.Pins.Effect, usage: "require that the effect key is `KEY`"},
		{name: "checkpoint-key", into: &o.Pins.Checkpoint, usage: "require that the checkpoint key is `KEY`"},
		{name: "witness-key", into: &o.Witness, usage: "require that the witness's key is `KEY`"},
		{name: "watchdog-key", all: &o.Watchdogs, usage: "require that every pause is ordered by a watchdog's `KEY` given here (can be repeated)"},
		{name: "watcher-key", all: &o.Watchtowers, usage: "require a cosignature by the watchtower's `KEY` (can be repeated)"},
	}, more...)
	for _, pin := range f.pins {
		cmd.Flags().StringArrayVar(&pin.given, pin.name, nil, pin.usage)
	}
	cmd.Flags().StringArrayVar(&f.kept, "checkpoint", nil, "hold the ledger against the checkpoint in `FILE` (can be repeated)")
}

// read fills in the options, or names the check that cannot be made.
func (f *trustFlags) read() (verify.Name, error) {
	for _, pin := range f.pins {
		if err := pin.read(); err != nil {
			return verify.Keys, fmt.Errorf("--%s: %w", pin.name, err)
		}
	}
	for _, path := range f.kept {
		signed, err := cli.ReadCheckpoint(path)
		if err != nil {
			return verify.KeptCheckpoint, fmt.Errorf("--checkpoint: %w", err)
		}
		f.options.Kept = append(f.options.Kept, verify.Kept{Name: path, Signed: signed})
	}
	return "", nil
}

// A pinFlag is a flag that names a public key.
type pinFlag struct {
	name, usage string
	into        *checkpoint.PublicKey
	all         *[]checkpoint.PublicKey // in place of into, if the flag can be repeated
	given       []string
}

// read refuses whatever would leave a key unpinned that the user believes pinned.
func (p *pinFlag) read() error {
	if len(p.given) > 1 && p.all == nil {
		return errors.New("given more than once, and it takes one key")
	}
	for _, arg := range p.given {
		key, err := cli.ReadPin(arg)
		if err != nil {
			return err
		}
		if p.all != nil {
			*p.all = append(*p.all, key)
		} else {
			*p.into = key
		}
	}
	return nil
}
