package body

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"verax/body/config"
	"verax/body/downstream"
	"verax/body/downstream/pin"
	"verax/body/endpoint"
	"verax/body/tools"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// reloads keeps each reload apart from the others, and from the stop.
type reloads struct {
	sync.Mutex
	ended bool
	// endReview gives up the review of a policy and a list that are no longer both in force.
	endReview context.CancelFunc
	// watchers is that file as it was at the start.
	watchers []byte
}

// Reload reads the policy and the downstream list again, records each and puts it in
// force. A bad file leaves the old one in force, and does not hold up the other.
// It returns once new servers have listed their tools, or have had a few seconds to.
func (b *Body) Reload(by record.Actor) error {
	b.reloads.Lock()
	if b.reloads.ended {
		b.reloads.Unlock()
		return errors.New("the body is stopping; it reads both files when it starts again")
	}
	// The policy goes first, so that no new server is reached under rules not written for it.
	policyErr := b.reloadPolicy(by)
	serversErr := b.reloadServers(by)
	b.reviewPolicy()
	b.reloads.Unlock()

	for _, path := range b.outdated() {
		b.log.Warn("a file has changed that is read only at a start; restart the body", "file", path)
	}
	b.catalog.AwaitServers(context.Background())
	switch {
	case policyErr != nil && serversErr != nil:
		return fmt.Errorf("the old policy stays in force: %w; the old downstream list stays in force: %w", policyErr, serversErr)
	case policyErr != nil:
		return fmt.Errorf("the downstream list is reloaded, but the old policy stays in force: %w", policyErr)
	case serversErr != nil:
		return fmt.Errorf("the policy is reloaded, but the old downstream list stays in force: %w", serversErr)
	}
	return nil
}

// ReloadOn reloads at each signal until the body stops. Call it before Wait.
func (b *Body) ReloadOn(hangups <-chan os.Signal) {
	b.background(func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				// A signal does not say who sent it.
				if err := b.Reload(record.Actor{By: "unknown", Via: "sighup"}); err != nil {
					b.log.Error("reload failed", "err", err)
				}
			}
		}
	})
}

// outdated names the files that have changed since the start, and that no reload reads.
func (b *Body) outdated() []string {
	if path, content := b.readWatchersFile(); !bytes.Equal(content, b.reloads.watchers) {
		return []string{path}
	}
	return nil
}

func (b *Body) readWatchersFile() (path string, content []byte) {
	path = cmp.Or(b.settings.WatchersFile, b.settings.StateDir.Watchers())
	content, _ = os.ReadFile(path) // to be unreadable is a content like any other
	return path, bytes.TrimSpace(content)
}

func (b *Body) reloadPolicy(by record.Actor) error {
	p, err := config.ParseFile(b.settings.PolicyFile, policy.Parse)
	if err != nil {
		return err
	}
	return b.gate.SetPolicy(by, p)
}

func (b *Body) reloadServers(by record.Actor) error {
	servers, err := ReadServers(b.settings)
	if err != nil {
		return err
	}
	if err := b.recordServers(by, servers); err != nil {
		return err
	}
	b.catalog.SetServers(servers)
	return nil
}

// openCatalog starts the servers of the first list. It owes one endReloads.
func (b *Body) openCatalog(servers []downstream.Spec) error {
	if err := b.recordServers(record.Body(), servers); err != nil {
		return err
	}
	pins, err := pin.Open(b.ledger)
	if err != nil {
		return err
	}
	_, b.reloads.watchers = b.readWatchersFile()
	b.catalog = endpoint.OpenCatalog(tools.All(b.ledger, b.settings.MemoryQuotaBytes), pins, servers, b.log)
	b.reviewPolicy()
	return nil
}

func (b *Body) recordServers(by record.Actor, servers []downstream.Spec) error {
	var list record.Downstreams
	for _, spec := range servers {
		list.Servers = append(list.Servers, spec.Record())
	}
	return b.ledger.Update(context.Background(), func(tx *ledger.Tx) error {
		_, err := tx.Append(ledger.Control{By: by, Action: &list})
		return err
	})
}

// reviewPolicy logs the rules that can do nothing: at once those that show it
// by themselves, and those that match no tool when the servers have listed.
func (b *Body) reviewPolicy() {
	p := b.gate.Policy()
	for _, warning := range p.Warnings() {
		b.log.Warn("policy: " + warning)
	}
	if b.reloads.endReview != nil {
		b.reloads.endReview()
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.reloads.endReview = cancel
	go func() {
		// A pool that closes settles too.
		if <-b.catalog.Settled(); ctx.Err() != nil {
			return
		}
		for _, rule := range p.Unmatched(b.catalog.Names()) {
			b.log.Warn("policy: a rule matches no tool; check its spelling, and that its server is up", "rule", rule.ID, "tool", rule.Tool)
		}
	}()
}

// endReloads waits for a reload that is under way, and refuses later ones.
func (b *Body) endReloads() error {
	b.reloads.Lock()
	defer b.reloads.Unlock()
	b.reloads.ended = true
	b.reloads.endReview()
	return nil
}
