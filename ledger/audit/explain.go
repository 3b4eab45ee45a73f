package audit

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// ErrNotFound says that no decision has the ref.
var ErrNotFound = errors.New("no decision has this ref")

// Explain is the function Explain on a source. What the store has lost is a finding,
// or the error if the call cannot be read: it may be among what was lost.
func (s *Source) Explain(ref uuid.UUID) (*Explanation, error) {
	x, err := explain(s.view, ref)
	if loss := s.loss(); loss != nil {
		if err != nil {
			return nil, loss
		}
		x.Findings = append(x.Findings, verify.Refused(verify.Storage, loss).Problems...)
	}
	return x, err
}

// Explain reads and checks the entries that it shows of one decision. So it
// does not show that they are part of an unbroken history: Verify does.
func Explain(view *ledger.View, ref uuid.UUID) (*Explanation, error) {
	return explain(storeHistory(view), ref)
}

func explain(view *history, ref uuid.UUID) (*Explanation, error) {
	// First, since a running body may soon replace them with heads beyond the view.
	cosigned, cosignedErr := view.cosigned()
	position, err := locate(view, ref)
	if err != nil {
		return nil, err
	}
	genesis, err := view.Genesis()
	if err != nil {
		return nil, err
	}
	keys := genesis.Keys
	x := explainer{view: view, keys: keys, examiner: verify.NewExaminer(keys), cosigned: cosigned, cosignedErr: cosignedErr}
	x.Explanation = &Explanation{Ref: ref, Entry: position.Decision, TrustRoot: TrustRoot{
		Origin: genesis.Origin, RecordKey: keys.Record.ID().String(), EffectKey: keys.Effect.ID().String(), CheckpointKey: keys.Checkpoint.ID().String(),
		Source: "the ledger's own entries, which shows that the files agree with each other, not who wrote them",
	}}
	if err := x.readDecision(); err != nil {
		return nil, err
	}
	if err := errors.Join(x.readRule(), x.readEffect(position.Effects), x.readHold()); err != nil {
		return nil, err
	}
	return x.Explanation, nil
}

// TenantOf says whose call a decision was about. It checks no signature.
func TenantOf(view *ledger.View, ref uuid.UUID) (string, error) {
	position, err := locate(view, ref)
	if err != nil {
		return "", err
	}
	stored, entry, err := view.Entry(position.Decision)
	if err != nil {
		return "", err
	}
	context, err := contextOf(stored, entry.Decision)
	if err != nil {
		return "", fmt.Errorf("entry %d: %w", stored.Index, err)
	}
	return context.Tenant, nil
}

func locate(view reader, ref uuid.UUID) (record.Position, error) {
	position, found, err := view.Find(ref)
	if err == nil && !found {
		err = ErrNotFound
	}
	return position, err
}

func contextOf(stored record.Stored, d *record.Decision) (*record.Context, error) {
	if d == nil || record.Sum(stored.Context) != d.InputsHash {
		return nil, errors.New("the context beside it is not its own")
	}
	context, err := record.ParseContext(stored.Context)
	if err != nil {
		return nil, fmt.Errorf("its context: %w", err)
	}
	return context, nil
}

type explainer struct {
	*Explanation
	view     *history
	keys     record.PublicKeys
	examiner *verify.Examiner
	decision *record.Decision

	cosigned    []record.Cosigned
	cosignedErr error // matters only if there is a row
}

func (x *explainer) find(check verify.Name, entry int64, text string) {
	x.Findings = append(x.Findings, verify.Problem{Check: check, Entry: entry, Text: text})
}

func (x *explainer) read(index int64) (record.Stored, record.Entry, error) {
	stored, err := x.view.Stored(index)
	if err != nil {
		return stored, record.Entry{}, err
	}
	examined := x.examiner.Examine(stored)
	x.note(examined.Problems)
	return stored, examined.Entry, nil
}

// note takes an entry's problems. One that does not decode is a finding, and of no kind.
func (x *explainer) note(problems []verify.Problem) {
	for _, problem := range problems {
		if x.view.withheld && problem.Check == verify.ArgumentsBinding {
			continue
		}
		x.Findings = append(x.Findings, problem)
	}
}

func (x *explainer) readDecision() error {
	stored, entry, err := x.read(x.Entry)
	if err != nil {
		return err
	}
	if x.decision = entry.Decision; x.decision == nil || x.decision.Ref != x.Ref.String() {
		return fmt.Errorf("the index leads to entry %d, which does not read as that decision", x.Entry)
	}
	x.Record, x.RecordHash, x.Signed = *x.decision.Claims(), record.Sum(stored.Signed), stored.Signed
	x.Context, _ = contextOf(stored, x.decision) // the error is among the findings
	unbound := slices.ContainsFunc(x.Findings, func(p verify.Problem) bool { return p.Check == verify.ArgumentsBinding })
	if x.Context != nil && x.Context.ArgumentsKept && !unbound {
		x.Arguments = stored.Arguments
	}
	return nil
}

func (x *explainer) readRule() error {
	index, err := x.view.newest(&record.Policy{}, x.Entry)
	if err != nil {
		return err
	}
	_, entry, err := x.read(index)
	if policy, ok := record.ActionOf[*record.Policy](entry); ok {
		x.takeRule(policy)
	} else {
		x.find(verify.Policy, x.Entry, "no policy can be read before it")
	}
	return err
}

func (x *explainer) takeRule(policy *record.Policy) {
	if hash, err := record.SumJSON(policy.Document); err != nil || hash != x.decision.PolicyHash {
		x.find(verify.Policy, x.Entry, "its policyHash is not that of the policy in force")
		return
	}
	if x.Context == nil || x.Context.Rule == "" {
		return
	}
	var document struct {
		Rules []Rule `json:"rules"`
	}
	err := json.Unmarshal(policy.Document, &document)
	at := slices.IndexFunc(document.Rules, func(rule Rule) bool { return rule.ID == x.Context.Rule })
	if err != nil || at < 0 {
		x.find(verify.Policy, x.Entry, "its rule is not in the policy in force")
		return
	}
	x.Rule = &document.Rules[at]
}

func (x *explainer) readEffect(index int64) error {
	if x.decision.Verdict != record.Allow {
		return nil
	}
	if index == 0 {
		x.Effect = &Effect{Outcome: InFlight}
		return x.checkInFlight()
	}
	stored, entry, err := x.read(index)
	if err != nil {
		return err
	}
	if entry.Effects != nil {
		for _, row := range entry.Effects.Rows {
			if row.Ref == x.Ref && row.Allow == x.RecordHash {
				x.Effect, x.WitnessClass = &Effect{row.Outcome, index, row.AtMs, row.Result}, x.classify(stored)
				return nil
			}
		}
	}
	x.find(verify.EffectBinding, index, "it has no row that names the allow's ref and record hash")
	return nil
}

// checkInFlight looks for a start or a stop, across which no allow stays open.
func (x *explainer) checkInFlight() error {
	for _, action := range []record.Action{&record.Start{}, &record.Stop{}} {
		newest, err := x.view.newest(action, x.view.size)
		if err != nil {
			return err
		}
		if newest > x.Entry {
			x.find(verify.EffectsComplete, x.Entry, fmt.Sprintf("the allow has no row before the %s in entry %d", action.Name(), newest))
			break
		}
	}
	return nil
}
