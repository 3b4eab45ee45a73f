// Package doctor diagnoses a body's set-up. It only reads, and each check
// reports whatever became of the others.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/downstream"
	"verax/body/operator"
	"verax/deploy"
	"verax/policy"
)

// patience outlasts the time in which a frozen body is found out.
const patience = 9 * time.Second

// A Level says how much a finding matters.
type Level string

// The levels. Only Fail makes a report fail.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// A Check is one finding. Several may have one ID.
type Check struct {
	ID     string `json:"id"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"` // empty if the level is OK
}

// A Report has at least one finding for every check.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Options say which set-up to examine.
type Options struct {
	Dir     string // empty for the one that the settings name, else the default
	EnvFile string // empty for the state directory's own
	Environ []string
	Layout  deploy.Layout   // where an installation would lie
	Agent   *deploy.Invoker // whose token an installed body is checked with; nil if unknown
}

// An exam holds what several checks need, each read at most once.
type exam struct {
	layout      deploy.Layout
	agent       *deploy.Invoker
	dir         config.Dir
	settings    config.Settings // after an error, those that could be made out
	settingsErr error

	status   func() (operator.Status, error)
	policy   func() (*policy.Policy, error)
	servers  func() ([]downstream.Spec, error)
	verifier func() (*auth.Verifier, error)
}

// Run makes every check at once, so that one that hangs holds up no other.
func Run(ctx context.Context, options Options) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	e := &exam{layout: options.Layout, agent: options.Agent}
	if err := e.locate(options); err != nil {
		return Report{}, err
	}
	e.status = sync.OnceValues(func() (operator.Status, error) { return operator.Client{Dir: e.dir}.Status(ctx) })
	e.verifier = sync.OnceValues(func() (*auth.Verifier, error) { return e.readKeySet(ctx) })
	e.policy = sync.OnceValues(func() (*policy.Policy, error) { return config.ParseFile(e.policyFile(), policy.Parse) })
	e.servers = sync.OnceValues(e.readServers)

	checks := []struct {
		id  string
		run func() []Check
	}{
		{"settings", e.checkSettings}, {"policy", e.checkPolicy}, {"jwks", e.checkJWKS}, {"tls", e.checkTLS},
		{"port", e.checkPorts}, {"permissions", e.checkPermissions}, {"manifest", e.checkManifest},
		{"disk", e.checkDisk}, {"ledger", e.checkLedger}, {"token", func() []Check { return e.checkToken(ctx) }},
		{"heartbeat", e.checkHeartbeat}, {"pause", e.checkPause}, {"confinement", e.checkConfinement},
		{"downstreams", e.checkDownstreams}, {"pins", e.checkPins},
		{"watchdog", e.checkWatchdog}, {"witness", e.checkWitness}, {"watchtower", e.checkWatchtowers},
	}
	results := make([]chan []Check, len(checks))
	for i, check := range checks {
		results[i] = make(chan []Check, 1)
		go func() { results[i] <- check.run() }()
	}
	report := Report{OK: true}
	for i, check := range checks {
		for _, found := range await(ctx, results[i]) {
			found.ID = check.id
			report.OK = report.OK && found.Level != Fail
			report.Checks = append(report.Checks, found)
		}
	}
	return report, nil
}

func await(ctx context.Context, result <-chan []Check) []Check {
	select {
	case found := <-result:
		return found
	case <-ctx.Done():
	}
	if len(result) > 0 {
		return <-result
	}
	return fail("the check did not finish", "see that the disk answers and that each setting names an ordinary file")
}

func ok(detail string) []Check { return []Check{{Level: OK, Detail: detail}} }
func warn(detail, remedy string) []Check {
	return []Check{{Level: Warn, Detail: detail, Remedy: remedy}}
}
func fail(detail, remedy string) []Check {
	return []Check{{Level: Fail, Detail: detail, Remedy: remedy}}
}

// failEach makes a finding of each line, as errors.Join gives one to each cause.
func failEach(err error, remedy string) (found []Check) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		found = append(found, fail(line, remedy)...)
	}
	return found
}

// unchecked stands for a check that lacks what another has already failed on.
func unchecked(needs string) []Check {
	return warn("not checked", fmt.Sprintf("mend what %q reports, and run this again", needs))
}

func orOK(found []Check, detail string) []Check {
	if len(found) == 0 {
		return ok(detail)
	}
	return found
}

func (e *exam) command(verb string) string { return operator.CommandLine(verb, e.dir) }

func (e *exam) policyFile() string { return cmp.Or(e.settings.PolicyFile, e.dir.Policy()) }

func timeOf(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
