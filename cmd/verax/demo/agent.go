package demo

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"verax/body"
	"verax/body/auth"
	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/record"
)

// An agent is an ordinary MCP client, with a body of its own to talk to.
type agent struct {
	url    string
	body   *body.Body
	client *client.Client
}

// startBody makes a state directory in dir, serves it on a free port, and connects. It owes one stop.
func startBody(ctx context.Context, dir config.Dir, policy string, servers []byte, log slog.Handler) (*agent, error) {
	if err := body.InitLocal(dir, config.DefaultPort); err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(dir.Policy(), []byte(policy), 0o600), os.WriteFile(dir.Downstream(), servers, 0o600)); err != nil {
		return nil, err
	}
	settings, err := config.Load(nil, dir.EnvFile())
	if err != nil {
		return nil, err
	}
	// With no wait, a held call is answered at once, and the story can show that answer.
	settings.Bind, settings.HoldWait = anyLoopbackPort, 0
	token, err := body.MintToken(settings, dir, auth.Grant{Subject: "demo-agent", Scopes: []string{"verax:read", "verax:memory", "verax:pay"}, TTL: 24 * time.Hour})
	if err != nil {
		return nil, err
	}
	running, err := body.Start(settings, cli.Version, slog.New(log))
	if err != nil {
		return nil, err
	}
	a := &agent{url: running.URL, body: running}
	if err := a.connect(ctx, token); err != nil {
		return nil, errors.Join(err, a.stop())
	}
	return a, nil
}

func (a *agent) connect(ctx context.Context, token string) (err error) {
	a.client, err = client.NewStreamableHttpClient(a.url, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
	if err != nil {
		return err
	}
	if err := a.client.Start(ctx); err != nil {
		return err
	}
	_, err = a.client.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{
		ProtocolVersion: "2025-11-25", ClientInfo: mcp.Implementation{Name: "verax-demo", Version: cli.Version},
	}})
	return err
}

func (a *agent) stop() (err error) {
	if a.client != nil {
		err = a.client.Close()
	}
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return errors.Join(err, a.body.Wait(now))
}

// A reply is the text of a tool result, and the decision that an agent can read in it.
type reply struct {
	text        string
	verdict     record.Verdict // empty if the call was allowed and did not succeed
	toolFailed  bool           // and the tool said so itself
	reason, ref string
}

// call goes by the transport, where a server's JSON-RPC error can be told from a failure to reach the body.
func (a *agent) call(ctx context.Context, tool, arguments string) (reply, error) {
	response, err := a.client.GetTransport().SendRequest(ctx, transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(rand.Text()), Method: string(mcp.MethodToolsCall),
		Params: mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)},
	})
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", tool, err)
	}
	if response.Error != nil {
		return reply{text: response.Error.Message, toolFailed: true}, nil
	}
	result, err := mcp.ParseCallToolResult(&response.Result)
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", tool, err)
	}
	if len(result.Content) == 0 {
		return reply{}, fmt.Errorf("%s: the answer is empty", tool)
	}
	var texts []string
	for _, block := range result.Content {
		texts = append(texts, mcp.GetTextFromContent(block))
	}
	answer := reply{text: texts[0]}
	word, rest, _ := strings.Cut(answer.text, ":")
	switch {
	case !result.IsError:
		return reply{text: strings.Join(texts, " "), verdict: record.Allow}, nil
	case word == "denied":
		answer.verdict = record.Deny
	case word == "deferred":
		answer.verdict = record.Defer
	case word != string(record.NotRun) && word != string(record.Unknown):
		return reply{text: strings.Join(texts, " "), toolFailed: true}, nil
	}
	answer.reason, answer.ref, _ = strings.Cut(rest, ":")
	return answer, nil
}

func (a reply) expect(verdict record.Verdict, reason string) error {
	if a.verdict != verdict || a.reason != reason {
		return fmt.Errorf("the demo expected %s, and the body answered %s", strings.TrimSpace(string(verdict)+" "+reason), a.text)
	}
	return nil
}
