package demo

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"verax/body/downstream"
	"verax/body/downstream/confine"
	"verax/cmd/internal/cli"
	"verax/ledger/record"
)

const conariumPolicy = `{
  "version": 1,
  "default": "deny",
  "rules": [
    { "id": "query", "tool": "conarium.query", "requires": ["verax:read"], "text": "An agent may query the database." }
  ]
}
`

const (
	conariumCommand  = "npx -y --package=@conarium-ai/core@^0.2.51 conarium --demo"
	conariumMask     = "[MASKED_PII]"
	downloadPatience = 5 * time.Minute
)

// A conariumDemo puts another project's server behind the gate. What the gate does
// must go as told; what that server does is reported as it is found.
type conariumDemo struct{ *demo }

func (d conariumDemo) play(ctx context.Context) error {
	d.say("This demo downloads a package from npm and runs it. That can take a minute.")
	d.say("  %s", conariumCommand)
	if _, err := exec.LookPath("npx"); err != nil {
		return errors.New(`npx is not on the PATH; install Node.js, which brings it, or run "verax demo" without --with-conarium`)
	}
	// A confined server's home, with the download in it, would outlive the demo.
	// It cannot lie in the state directory, which the server is kept from.
	homes, err := os.MkdirTemp("", "verax-demo-home-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(homes)
	if err := os.Setenv("XDG_DATA_HOME", homes); err != nil {
		return err
	}
	servers, err := json.Marshal([]downstream.Spec{d.server()})
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(string(d.dir), "serve.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if d.agent, err = startBody(ctx, d.dir, conariumPolicy, servers, slog.NewTextHandler(log, nil)); err != nil {
		return err
	}
	if !d.agent.body.AwaitServer(ctx, "conarium") {
		stopErr := d.agent.stop()
		return errors.Join(whyNoConarium(log.Name()), stopErr)
	}
	d.say("\nIt is now the downstream \"conarium\". The policy allows its tool query, and refuses everything else.")
	return d.tell(ctx, d.queryCustomers, d.querySecrets, d.listTables)
}

func (d conariumDemo) server() downstream.Spec {
	words := strings.Fields(conariumCommand)
	spec := downstream.Spec{
		Prefix: "conarium", Command: words[0], Args: words[1:],
		Env: map[string]downstream.Value{}, TimeoutMs: new(downloadPatience.Milliseconds()),
	}
	// A child inherits none of these, and without them some networks cannot reach npm.
	for name := range strings.FieldsSeq("HTTPS_PROXY HTTP_PROXY NO_PROXY NPM_CONFIG_REGISTRY NODE_EXTRA_CA_CERTS") {
		for _, name := range []string{name, strings.ToLower(name)} {
			if text := os.Getenv(name); text != "" {
				spec.Env[name] = downstream.Value{Text: text}
			}
		}
	}
	if why := confine.Available(); why != nil {
		spec.Trust = "same-user"
		d.say("It is NOT confined, and runs with all your rights (\"trust\": \"same-user\"): %v.", why)
	} else {
		d.say("It is confined with Landlock, so it cannot read the body's keys or ledger. Your other files stay open to it.")
	}
	return spec
}

func whyNoConarium(log string) error {
	text, err := os.ReadFile(log)
	problem := "conarium could not be downloaded or did not start; check that npm can be reached. The body logged:"
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, "downstream=conarium") {
			problem += "\n  " + strings.TrimSpace(line)
		}
	}
	return errors.Join(errors.New(problem), err)
}

// query requires that the call was allowed, and that the answer is the server's.
func (d conariumDemo) query(ctx context.Context, sql string) (reply, error) {
	answer, err := d.call(ctx, "conarium.query", fmt.Sprintf(`{"sql": %q}`, sql))
	if err == nil && answer.verdict != record.Allow && !answer.toolFailed {
		err = fmt.Errorf("the demo expected conarium's own answer, and the body answered %s", cli.Visible(answer.text))
	}
	return answer, err
}

func (d conariumDemo) queryCustomers(ctx context.Context) error {
	d.say("\n1. The agent reads customers. Verax allows the call; masking personal data is Conarium's job.")
	answer, err := d.query(ctx, "SELECT name, email, card FROM public.customers")
	if err != nil {
		return err
	}
	switch masked := strings.Count(answer.text, conariumMask); {
	case answer.toolFailed:
		return errors.New("conarium answered the query with an error, so there is no telling whether it masks")
	case masked == 0:
		d.say("   The values did NOT come back masked: the answer holds no %s.", conariumMask)
	case plainPersonalData.MatchString(answer.text):
		d.say("   The values came back only PARTLY masked: beside %s, there is what looks like an address or a card.", conariumMask)
	default:
		d.say("   Values came back masked: %d times %s, and no address or card number in clear.", masked, conariumMask)
	}
	return nil
}

var plainPersonalData = regexp.MustCompile(`\w@[\w-]+\.\w|\b(\d{4}[ -]?){3}\d{3,4}\b`)

func (d conariumDemo) querySecrets(ctx context.Context) error {
	d.say("\n2. It tries a table of secrets. Verax allows this query too, so the answer is Conarium's own.")
	answer, err := d.query(ctx, "SELECT * FROM public.secrets")
	if err != nil {
		return err
	}
	if answer.toolFailed {
		d.say("   Conarium refused. The agent gets its very words, and the ledger the outcome error.")
	} else {
		d.say("   Conarium did NOT answer with an error.")
	}
	return nil
}

func (d conariumDemo) listTables(ctx context.Context) error {
	d.say("\n3. It asks for the list of tables. No rule allows that, so Conarium never hears of it.")
	answer, err := d.call(ctx, "conarium.list_tables", `{}`)
	if err != nil {
		return err
	}
	d.refused = answer.ref
	return answer.expect(record.Deny, "no-rule")
}
