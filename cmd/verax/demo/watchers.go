package demo

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"verax/body"
	"verax/body/config"
	"verax/checkpoint"
	"verax/watcher"
	"verax/watcher/statedir"
	"verax/watcher/watchdog"
	"verax/watcher/watchtower"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/status"
)

const maxSilence = 4 * time.Second

// watchers are a watchtower and a watchdog inside the demo's own process. They owe one stop.
type watchers struct {
	ctx     context.Context // ends if either fails
	cancel  context.CancelFunc
	running *errgroup.Group

	tower      watchtower.Dir
	page, list string // the fleet page's URL, and a body's watchers.json

	keyDir       string
	stopWatchdog func()
	paused       atomic.Pointer[watchdog.Event]
}

func newWatchers(ctx context.Context, dir string) *watchers {
	w := &watchers{tower: watchtower.Dir(filepath.Join(dir, "tower")), keyDir: filepath.Join(dir, "watchdog"), stopWatchdog: func() {}}
	ctx, w.cancel = context.WithCancel(ctx)
	w.running, w.ctx = errgroup.WithContext(ctx)
	return w
}

func (w *watchers) stop() error {
	w.cancel()
	return w.running.Wait()
}

func (w *watchers) startTower() error {
	key, err := w.tower.Init("demo-watchtower")
	if err != nil {
		return err
	}
	log, err := os.Create(string(w.tower) + ".log")
	if err != nil {
		return err
	}
	w.running.Go(func() error {
		defer log.Close()
		return watchtower.Serve(w.ctx, watchtower.Options{
			Dir: w.tower, Listen: anyLoopbackPort, StatusListen: anyLoopbackPort,
			Rules: fleet.NewRules(maxSilence, 0), Log: slog.New(slog.NewTextHandler(log, nil)),
		})
	})
	addresses, err := awaitLogged(w.ctx, log.Name(), `listen=(\S+) status=(\S+)\s`)
	if err == nil {
		w.list, w.page = fmt.Sprintf(`[{"url": "http://%s", "key": %q}]`+"\n", addresses[0], key), "http://"+addresses[1]+"/"
	}
	return err
}

// enroll makes a body's state directory, and introduces it and the watchtower to each other.
func (w *watchers) enroll(p *process) error {
	if err := body.InitLocal(p.dir, config.DefaultPort); err != nil {
		return err
	}
	text, err := os.ReadFile(p.dir.VerifierKey())
	if err != nil {
		return err
	}
	key, err := checkpoint.ParseVerifierKey(string(text))
	if err != nil {
		return err
	}
	roster := []watchtower.Enrolment{{Key: key, Labels: map[string]string{"name": p.name}}}
	_, err = w.tower.Do(w.ctx, "", watchtower.Request{Action: watchtower.Enroll, Roster: roster})
	return errors.Join(err, os.WriteFile(p.dir.Watchers(), []byte(w.list), 0o600))
}

func (w *watchers) rows() (rows []status.Row, err error) {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodGet, w.page+"api/bodies", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.UnmarshalRead(response.Body, &rows)
	return rows, err
}

func (w *watchers) startWatchdog(dir config.Dir) error {
	clock, _ := watchdog.SystemClock() // it lacks only the boot's id, and the demo outlives no boot
	dog, err := watchdog.New(watchdog.Options{
		Dir: statedir.Dir(dir), KeyDir: w.keyDir, Limits: watcher.Limits{MaxSilence: maxSilence}, Halt: true,
		Clock: clock, ExecOutput: io.Discard, Note: func(string) {},
		Report: func(event watchdog.Event) {
			if event.Event == watchdog.Silent && event.Order != "" {
				w.paused.Store(&event)
			}
		},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.stopWatchdog = cancel
	w.running.Go(func() error { return dog.Run(ctx) })
	return nil
}

func (w *watchers) watchdogKey() string { return filepath.Join(w.keyDir, "watchdog.public.pem") }

func (w *watchers) awaitPause() (reason string, err error) {
	if err := await(w.ctx, "a pause order", func() (bool, error) { return w.paused.Load() != nil, nil }); err != nil {
		return "", err
	}
	return w.paused.Load().Reason, nil
}
