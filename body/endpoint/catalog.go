package endpoint

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"verax/body/auth"
	"verax/body/downstream"
	"verax/body/downstream/pin"
	"verax/body/gate"
	"verax/body/tools"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/policy/rawjson"
)

// Many clients list once and never again, so lists and calls of unknown tools wait
// this long from the start, or from a reload, for servers that are still coming up.
const startPatience = 5 * time.Second

// A Catalog knows every tool by both of its names.
type Catalog struct {
	builtin []tools.Tool
	pool    *downstream.Pool
	began   atomic.Pointer[time.Time] // when the list of servers came in force

	log *slog.Logger

	mu     sync.Mutex // orders refreshes, and guards pins and warned
	pins   *pin.Board
	warned map[string]bool // the prefixes whose withheld tools are in the log
	shelf  atomic.Pointer[shelf]
}

// A shelf is the catalog at one moment.
type shelf struct {
	inOrder []*listing // without the withheld
	byName  map[string]*listing
	listed  map[string]bool // the prefixes whose tools are known
}

type listing struct {
	name       string
	tool       gate.Tool
	definition []byte      // under the listed name
	pin        record.Hash // zero for a built-in or withheld tool
}

// OpenCatalog starts the downstream servers. They run until Close.
func OpenCatalog(builtin []tools.Tool, pins *pin.Board, servers []downstream.Spec, log *slog.Logger) *Catalog {
	c := &Catalog{builtin: builtin, log: log, pins: pins, warned: map[string]bool{}}
	c.began.Store(new(time.Now()))
	c.mu.Lock()
	c.pool = downstream.Start(context.Background(), servers, log, c.refresh)
	c.mu.Unlock()
	c.refresh()
	return c
}

// SetServers puts another list of servers in force. AwaitServers waits for the new ones.
func (c *Catalog) SetServers(servers []downstream.Spec) {
	c.began.Store(new(time.Now()))
	c.pool.Update(servers)
	c.refresh()
}

// Settled is closed when each server has listed its tools, or failed to.
func (c *Catalog) Settled() <-chan struct{} { return c.pool.Settled() }

// Health describes every downstream server.
func (c *Catalog) Health() []downstream.Health { return c.pool.Health() }

// Names gives the real name of every tool, withheld or not.
func (c *Catalog) Names() []string {
	var names []string
	for name, l := range c.shelf.Load().byName {
		if name == l.name {
			names = append(names, name)
		}
	}
	return names
}

// Close stops the servers, which ends the calls that still run on them.
func (c *Catalog) Close() { c.pool.Close() }

func (c *Catalog) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &shelf{byName: map[string]*listing{}, listed: map[string]bool{}}
	for _, tool := range c.builtin {
		s.add(tool.Name, tool.Tool, tool.Definition)
	}
	for _, server := range c.pool.Health() {
		c.stock(s, server)
	}
	c.shelf.Store(s)
}

func (s *shelf) add(name string, tool gate.Tool, definition []byte) *listing {
	listed := ListedName(name)
	l := &listing{name: name, tool: tool, definition: rawjson.Replace(definition, "name", rawjson.AppendString(nil, listed))}
	s.inOrder = append(s.inOrder, l)
	s.byName[name], s.byName[listed] = l, l
	return l
}

// find gives a tool's real name, as far as that can be told, and the tool or nil.
func (c *Catalog) find(ctx context.Context, name string) (string, gate.Tool) {
	if l := c.shelf.Load().byName[name]; l != nil {
		return l.name, l.tool
	}
	// Just after a restart, a client knows tools that the catalog does not yet.
	c.AwaitServers(ctx)
	if l := c.shelf.Load().byName[name]; l != nil {
		return l.name, l.tool
	}
	// The server may be down. The policy still knows its tools by their real names.
	if prefix, tool, _ := strings.Cut(name, "_"); c.pool.Has(prefix) && ListedName(prefix+"."+tool) == name {
		return prefix + "." + tool, nil
	}
	return name, nil
}

// list gives a JSON array of the tools that some rule could let a caller use.
func (c *Catalog) list(ctx context.Context, p *policy.Policy, scopes []string) []byte {
	c.AwaitServers(ctx)
	list := []byte{'['}
	for _, l := range c.shelf.Load().inOrder {
		if p.Offers(l.name, scopes) {
			if len(list) > 1 {
				list = append(list, ',')
			}
			list = append(list, l.definition...)
		}
	}
	return append(list, ']')
}

// AwaitServers waits for Settled, but only for the first few seconds of a list.
func (c *Catalog) AwaitServers(ctx context.Context) {
	select {
	case <-c.pool.Settled():
	case <-time.After(startPatience - time.Since(*c.began.Load())):
	case <-ctx.Done():
	}
}

// A remote is a downstream server's tool, as the gate sees it.
type remote struct {
	tool   *downstream.Tool
	schema *policy.Schema
	vet    func(*ledger.Tx) error
}

func (t *remote) Schema() *policy.Schema { return t.schema }

func (t *remote) Vet(*auth.Caller, []byte) func(*ledger.Tx) error { return t.vet }

func (t *remote) Run(ctx context.Context, permit *gate.Permit) gate.Settlement {
	reply := t.tool.Call(ctx, permit.Arguments())
	return gate.Settled(gate.Effect{Outcome: reply.Outcome, Result: reply.Result, Error: reply.Error, Problem: reply.Problem})
}
