package jsonl

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func TestConclusions(t *testing.T) {
	stranger := checkpoint.GenerateKey()
	second := func(class string, hash record.Hash, witness verify.Class) func(*book) {
		return func(b *book) {
			b.decide(record.Allow, "send", "second", nil)
			key := stranger
			if witness == verify.SameOrg {
				key = b.witness
			}
			b.row("second", class, hash, witness, key)
		}
	}
	tear := func(name string) func(*book) { return func(b *book) { b.files[name] += `{"ref":"x` } }
	moved := func(to string) func(*book) {
		return func(b *book) { b.rotate(); b.edit(manifestName, `"effects.jsonl"`, to) }
	}
	sent, other := effectOf("send"), effectOf("other")
	for _, test := range []struct {
		want  string // the start of "status check", then a part of the detail
		part  string
		build func(*book)
	}{
		{"ok chain", "unbroken", func(b *book) {
			for name, text := range b.files {
				b.files[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n")
			}
		}},
		{"ok chain", "unbroken", func(b *book) { b.edit(decisionsName, "}\n", "}") }},
		{"ok record-signature", "301", func(b *book) {
			for i := range 300 {
				b.decide(record.Deny, "read", fmt.Sprint(i), nil)
			}
		}},
		{"ok index", "", tear("index.jsonl")},
		{"ok inputs-binding", "", tear("inputs.jsonl")},
		{"fail record-header", "line 2: the last line is cut short", tear(decisionsName)},
		{"fail effect-binding", "cut short", tear("effects.jsonl")},
		{"fail checkpoint-signature", "cut short", tear("checkpoints.jsonl")},
		{"fail chain", "empty", func(b *book) { b.files = map[string]string{decisionsName: ""} }},
		{"fail record-claims", "beside it", func(b *book) { b.edit(decisionsName, `"decider"`, `"extra":1,"decider"`) }},
		{"fail inputs-binding", "no unused", func(b *book) {
			once := b.files["inputs.jsonl"]
			b.decide(record.Deny, "read", "first", nil)
			b.files["inputs.jsonl"] = once
		}},

		{"ok storage", "pieces: 2", (*book).rotate},
		{"fail storage", "no path inside", moved(`"../effects.jsonl"`)},
		{"fail storage", "no path inside", moved(`"/effects.jsonl"`)},
		{"fail storage", "in use already", moved(`"index.jsonl"`)},
		{"fail storage", "lists it", func(b *book) { b.rotate(); delete(b.files, manifestName) }},
		{"fail storage", "2026-01-a", func(b *book) { b.rotate(); delete(b.files, b.piece+decisionsName) }},

		{"ok effect-binding", "", second("send:threw", other, verify.SameOrg)},
		{"ok effect-binding", "", second("send:halted", sent, verify.SameOrg)},
		{"fail effect-binding", "effectHash", second("send:halted", other, verify.SameOrg)},
		{"fail effect-binding", "effectClass", second("read", sent, verify.SameOrg)},
		{"note keys", "not pinned: effect key", second("send", sent, verify.Self)},
		{"fail effect-binding", "only under a pinned key", second("send", sent, thirdParty)},
		{"ok witness", "1 third-party", func(b *book) {
			second("send", sent, thirdParty)(b)
			b.options.ThirdParties = []checkpoint.PublicKey{stranger.Public()}
		}},
		{"fail effect-binding", "a row already", func(b *book) { b.files["effects.jsonl"] += b.files["effects.jsonl"] }},
		{"ok effect-binding", "", func(b *book) {
			b.row("first", duplicateEffect, hashOf(object{"refused": duplicateEffect, "ref": "first"}), verify.SameOrg, b.witness)
		}},
		{"fail effect-binding", "attestation", func(b *book) { b.edit("effects.jsonl", `"row"`, `"resultHash":"`+other.String()+`","row"`) }},
		{"fail effect-binding", "not signed", func(b *book) { b.options.Witness = stranger.Public() }},
		{"note effect-binding", "boundary-deferred", func(b *book) {
			b.decide(record.Allow, "send", "open", nil)
			b.now += inFlightMs - 1
			b.decide(record.Deny, "send", "late", nil)
		}},
		{"fail effect-binding", "decision-without-effect", func(b *book) {
			b.decide(record.Allow, "send", "open", nil)
			b.now += inFlightMs
			b.decide(record.Deny, "send", "late", nil)
		}},

		{"note effect-binding", `"effects.jsonl" is missing`, func(b *book) {
			delete(b.files, "effects.jsonl")
			delete(b.files, "index.jsonl")
			b.options = verify.Options{}
		}},

		{"not-checked index", "", func(b *book) { delete(b.files, "index.jsonl") }},
		{"fail index", "no record", func(b *book) { b.write("index.jsonl", object{"ref": "gone"}) }},
		{"fail index", "no bound row", func(b *book) {
			b.decide(record.Allow, "send", "open", nil)
			b.write("index.jsonl", object{"ref": "open", "hasEffect": true})
		}},

		{"ok approval-signature", "1 signed", func(b *book) { b.decide(record.Allow, "write", "run", b.hold()) }},
		{"fail approval-signature", "requestHash", func(b *book) { b.decide(record.Allow, "send", "run", b.hold()) }},
		{"fail approval-signature", "has used", func(b *book) {
			approval := b.hold()
			b.decide(record.Allow, "write", "run", approval)
			b.decide(record.Allow, "write", "again", approval)
		}},
		{"not-checked approval-signature", "no operator credentials", func(b *book) {
			b.decide(record.Allow, "write", "run", b.hold())
			b.options.Operators = nil
		}},
		{"ok control-signature", "0 signed", func(*book) {}},
		{"note control-signature", "1 signed by a passkey, 1 unsigned", func(b *book) { b.pause(effectOf("halt"), resumeSubject) }},
		{"fail control-signature", "another place", func(b *book) { b.pause(other, resumeSubject) }},
		{"fail control-signature", "another challenge", func(b *book) { b.pause(effectOf("halt"), haltSubject) }},

		{"note checkpoint-totals", "withholds", func(b *book) {
			b.checkpoint(1, 1, map[record.Verdict]string{record.Allow: "1", record.Deny: "0", record.Defer: "0"})
			b.rotate()
			b.checkpoint(2, 1, nil)
		}},
		{"note tail", "covers: 1", func(b *book) { b.checkpoint(1, 1, nil); b.rotate() }},
		{"fail checkpoint-coverage", "counts 2", func(b *book) { b.checkpoint(1, 2, nil) }},
		{"ok checkpoint-coverage", "", func(b *book) { b.emptyWindow(5, 9); b.now = 20; b.decide(record.Deny, "read", "late", nil) }},
		{"fail checkpoint-coverage", "counts 0", func(b *book) {
			b.emptyWindow(5, 9)
			for _, b.now = range []int64{20, 6} { // the clock steps back into it
				b.decide(record.Deny, "read", fmt.Sprint(b.now), nil)
			}
		}},
		{"fail checkpoint-signature", "prevCheckpointHash", func(b *book) { b.lastSeal = other; b.checkpoint(1, 1, nil) }},

		{"not-checked anchors", "receipts", func(b *book) { b.write("checkpoint-anchors.jsonl", object{}) }},
		{"note keys", "only that the files agree", func(b *book) { b.checkpoint(1, 1, nil); b.options = verify.Options{} }},
		{"fail keys", "signed nothing", func(b *book) { b.options.Pins.Effect = stranger.Public() }},
		{"fail keys", "watchdog", func(b *book) { b.options.Watchdogs = []checkpoint.PublicKey{stranger.Public()} }},
		{"fail kept-checkpoint", "no tree", func(b *book) { b.options.Kept = []verify.Kept{{}} }},
	} {
		t.Run(test.want+" "+test.part, func(t *testing.T) {
			b := newBook()
			test.build(b)
			report := must.Get(Verify(t.Context(), b.save(t), b.options))
			said := slices.ContainsFunc(report.Checks, func(c verify.Check) bool {
				return string(c.Status)+" "+string(c.Name) == test.want && strings.Contains(c.Detail, test.part)
			})
			name, fails := strings.CutPrefix(test.want, "fail ")
			if !said || report.OK == fails || fails && string(*report.FirstFailure) != name {
				t.Errorf("got %+v", report.Checks)
			}
		})
	}
}

func TestALinkIsRefused(t *testing.T) {
	b := newBook()
	b.rotate()
	for _, name := range []string{"pieces", "effects.jsonl", manifestName} {
		dir := b.save(t)
		must.Get(0, os.Rename(filepath.Join(dir, name), filepath.Join(dir, "moved")))
		if err := os.Symlink("moved", filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
		if report := must.Get(Verify(t.Context(), dir, b.options)); report.OK || !strings.Contains(report.Problems[0].Text, "symbolic link") {
			t.Errorf("%s: %v", name, report.Problems)
		}
	}
}
