package rig

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
)

// A Client speaks MCP to a body in plain HTTP, so a test chooses every byte.
type Client struct {
	// Header goes with each request. A Host in it is honored.
	Header http.Header

	t      testing.TB
	origin string
	http   *http.Client
}

// An Answer is an HTTP response, and the MCP result in it if there is one.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	Texts   []string // of a tools/call
	IsError bool
	Ref     string   // _meta["verax/ref"]
	Tools   []string // of a tools/list, sorted

	t testing.TB
}

// Client returns a client that sends token, or no token if it is empty.
func (b *Body) Client(token string) *Client {
	header := http.Header{
		"Content-Type": {"application/json"},
		"Accept":       {"application/json, text/event-stream"},
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	b.t.Cleanup(transport.CloseIdleConnections)
	return &Client{Header: header, t: b.t, origin: b.Origin, http: &http.Client{Transport: transport, Timeout: patience}}
}

// HangUp closes the connections that the client keeps between calls.
func (c *Client) HangUp() { c.http.CloseIdleConnections() }

// Call calls a tool. The arguments are JSON text, sent as written.
func (c *Client) Call(tool, arguments string) Answer {
	c.t.Helper()
	answer, err := c.TryCall(tool, arguments)
	must.Succeed(c.t, err)
	return answer
}

// TryCall is Call for other goroutines, and for a body that may be gone.
func (c *Client) TryCall(tool, arguments string) (Answer, error) {
	return c.send(http.MethodPost, "/mcp", callMessage(tool, arguments))
}

// callMessage is a tools/call whose id is 1.
func callMessage(tool, arguments string) string {
	name, _ := jsontext.AppendQuote(nil, tool) // What is not UTF-8 is replaced.
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, name, arguments)
}

// List asks for the tools.
func (c *Client) List() Answer {
	c.t.Helper()
	return c.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
}

// Post sends any text to the MCP endpoint.
func (c *Client) Post(body string) Answer {
	c.t.Helper()
	return c.PostTo("/mcp", body)
}

// PostTo sends any text to a path.
func (c *Client) PostTo(path, body string) Answer {
	c.t.Helper()
	answer, err := c.send(http.MethodPost, path, body)
	must.Succeed(c.t, err)
	return answer
}

// Get fetches a path.
func (c *Client) Get(path string) Answer {
	c.t.Helper()
	answer, err := c.send(http.MethodGet, path, "")
	must.Succeed(c.t, err)
	return answer
}

func (c *Client) request(method, path, body string) (*http.Request, error) {
	request, err := http.NewRequest(method, c.origin+path, strings.NewReader(body))
	if err == nil {
		request.Header, request.Host = c.Header.Clone(), c.Header.Get("Host")
	}
	return request, err
}

func (c *Client) send(method, path, body string) (Answer, error) {
	request, err := c.request(method, path, body)
	if err != nil {
		return Answer{}, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, err
	}
	return c.read(response)
}

func (c *Client) read(response *http.Response) (Answer, error) {
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	answer := Answer{Status: response.StatusCode, Header: response.Header, Body: string(data), t: c.t}
	if err == nil && response.Request.Method == http.MethodPost && answer.Status == http.StatusOK {
		err = answer.parse(data)
	}
	return answer, err
}

func (a *Answer) parse(data []byte) error {
	var message struct {
		Result struct {
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
			IsError bool `json:"isError"`
			Meta    struct {
				Ref string `json:"verax/ref"`
			} `json:"_meta"`
			Tools []struct {
				Name string `json:"name"`
			} `json:"tools"`
		} `json:"result"`
	}
	if err := json.Unmarshal(data, &message); err != nil {
		return fmt.Errorf("%w in %s", err, a)
	}
	a.IsError, a.Ref = message.Result.IsError, message.Result.Meta.Ref
	for _, block := range message.Result.Content {
		a.Texts = append(a.Texts, block.Text)
	}
	for _, tool := range message.Result.Tools {
		a.Tools = append(a.Tools, tool.Name)
	}
	slices.Sort(a.Tools)
	return nil
}

func (a Answer) String() string { return fmt.Sprintf("HTTP %d %.1000s", a.Status, a.Body) }

// Expect requires an HTTP status.
func (a Answer) Expect(status int) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("want HTTP %d, got %s", status, a)
	}
	return a
}

// Allowed requires that the tool ran and succeeded, and returns its first text.
func (a Answer) Allowed() string {
	a.t.Helper()
	if a.IsError || a.Ref == "" || len(a.Texts) == 0 {
		a.t.Fatalf("want a tool's result with a ref, got %s", a)
	}
	return a.Texts[0]
}

// Denied requires a refusal for reason, with its explanation, and returns its ref.
func (a Answer) Denied(reason string) string {
	a.t.Helper()
	return a.require("denied:" + reason)
}

// Deferred requires that the call waits for an operator, and returns the hold's ref.
func (a Answer) Deferred() string {
	a.t.Helper()
	return a.require("deferred:approval-required")
}

func (a Answer) require(kind string) string {
	a.t.Helper()
	if a.Kind() != kind {
		a.t.Fatalf("want %s, got %s", kind, a)
	}
	return a.Ref
}

// Kind is "allowed", the gate's code without its ref, or else the whole answer.
func (a Answer) Kind() string {
	if a.Ref != "" && len(a.Texts) > 0 {
		if !a.IsError {
			return "allowed"
		}
		if code, own := strings.CutSuffix(a.Texts[0], ":"+a.Ref); own && len(a.Texts) == 2 && a.Texts[1] != "" {
			return code
		}
	}
	return a.String()
}
