// Package alert tells Alertmanager and a webhook what a watchtower's store holds.
// It goes by the store alone, so judging a beat never waits for a receiver.
package alert

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"verax/checkpoint"
	"verax/watcher/watchtower/store"
)

// pollEvery is how often the store is read.
const pollEvery = 250 * time.Millisecond

// Options say whom to tell.
type Options struct {
	Store store.Store
	// Key signs the webhook's reports, and Name is the key's.
	Key  checkpoint.PrivateKey
	Name string
	// Alertmanagers are the base URLs of every instance.
	Alertmanagers []string
	Webhook       string
	Log           *slog.Logger
}

// Check gives the error that Run would, so that a bad URL can stop a start.
func (o Options) Check() error {
	_, _, err := o.receivers()
	return err
}

func (o Options) receivers() (alertmanagers []*receiver, hook *receiver, err error) {
	for i, address := range o.Alertmanagers {
		r, err := newReceiver(fmt.Sprintf("Alertmanager %d", i+1), address, alertsPath, o.Log)
		if err != nil {
			return nil, nil, err
		}
		alertmanagers = append(alertmanagers, r)
	}
	if o.Webhook != "" {
		hook, err = newReceiver("the webhook", o.Webhook, "", o.Log)
	}
	return alertmanagers, hook, err
}

// Run sends alerts until ctx ends, and then gives nil. It fails only as Check does.
func Run(ctx context.Context, o Options) error {
	alertmanagers, hook, err := o.receivers()
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	if len(alertmanagers) > 0 {
		running.Go(func() { runAlertmanagers(ctx, o, alertmanagers) })
	}
	if hook != nil {
		running.Go(func() { runWebhook(ctx, o, hook) })
	}
	<-ctx.Done()
	running.Wait()
	return nil
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// backOff gives the wait that follows last.
func backOff(last, limit time.Duration) time.Duration { return min(max(2*last, pollEvery), limit) }

// A health logs a fault when it begins, each minute while it lasts, and when it ends.
type health struct {
	log     *slog.Logger
	subject string

	mu       sync.Mutex
	loggedAt time.Time
}

// note reports whether err is nil.
func (h *health) note(ctx context.Context, err error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil && !h.loggedAt.IsZero():
		h.loggedAt = time.Time{}
		h.log.Info("alerts go out again", "via", h.subject)
	case err != nil && ctx.Err() == nil && time.Since(h.loggedAt) > time.Minute:
		h.loggedAt = time.Now()
		h.log.Warn("alerts are held up, and will be retried", "via", h.subject, "error", err)
	}
	return err == nil
}
