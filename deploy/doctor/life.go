package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"verax/body/operator"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy/visible"
	"verax/watcher/pause"
)

// lagBeats is how many heartbeat periods a watcher may be behind.
const lagBeats = 3

func isLedgers(err error) bool {
	return errors.Is(err, ledger.ErrNoLedger) || errors.Is(err, ledger.ErrDamaged)
}

// uncheckedWithout points to the check that reports why there is no status.
func uncheckedWithout(statusErr error) []Check {
	if isLedgers(statusErr) {
		return unchecked("ledger")
	}
	return unchecked("heartbeat")
}

func (e *exam) checkHeartbeat() []Check {
	status, err := e.status()
	if isLedgers(err) {
		return unchecked("ledger")
	} else if err != nil {
		return failEach(err, asOwner)
	}
	last := "no heartbeat is published"
	if status.BeatAtMs != 0 {
		last = "the last heartbeat was at " + timeOf(status.BeatAtMs)
	}
	detail := fmt.Sprintf("the body is %s; %s", status.State, last)
	switch {
	case status.State == operator.Silent:
		return fail(detail, operator.SilentAdvice(e.dir))
	case status.State == operator.Frozen:
		return fail(detail, "let its process continue if it is suspended, check its disk, or restart it")
	case status.State != operator.Stopped:
		return ok(last)
	case !e.installed():
		return warn(detail, "verax serve --env-file "+visible.ShellQuote(cmp.Or(e.settings.EnvFile, e.dir.EnvFile())))
	case status.Maintenance != nil:
		return warn(detail, "start its service before "+timeOf(status.Maintenance.UntilMs))
	}
	return fail(detail, "read its service's log, and start the service")
}

func (e *exam) checkPause() (found []Check) {
	remedy := "find the cause, then with the body running: " + e.command("resume")
	halted := func(by, reason string) { found = append(found, fail("halted by "+by+": "+reason, remedy)...) }
	status, err := e.status()
	if err != nil {
		for _, order := range pause.Read(e.dir.Pause()) {
			if order.Readable { // The rest may only mean that the directory is not there, or not ours.
				halted(order.Owner, order.Order.Reason)
			}
		}
		return append(found, uncheckedWithout(err)...)
	}
	if status.Halt != nil {
		for _, cause := range status.Halt.Causes {
			halted(cause.By, cause.Reason)
		}
	}
	for _, order := range status.Orders {
		halted(order.By, order.Reason)
	}
	return orOK(found, "the body is not halted")
}

// behindMs is the time before which a watcher should have seen everything. It counts
// from the last beat, so that a body that has stopped is not blamed on its watchers.
func behindMs(status operator.Status) int64 { return status.BeatAtMs - lagBeats*status.PeriodMs }

func (e *exam) checkWatchdog() []Check {
	status, err := e.status()
	if err != nil {
		return uncheckedWithout(err)
	}
	remedy := "start its service, or: verax-watchdog " + visible.ShellQuote(string(e.dir))
	if status.WatchdogSeenAtMs == 0 {
		return warn("no watchdog has been seen, so silence pauses nothing", remedy)
	}
	detail := "last seen at " + timeOf(status.WatchdogSeenAtMs)
	if status.WatchdogSeenAtMs < behindMs(status) {
		return e.lagging("the watchdog is gone, or cannot hear the body: "+detail, remedy)
	}
	return ok(detail)
}

// lagging fails only an installed body, whose watchers are services that should always run.
func (e *exam) lagging(detail, remedy string) []Check {
	if e.installed() {
		return fail(detail, remedy)
	}
	return warn(detail, remedy)
}

func (e *exam) checkWitness() []Check {
	remedy := "read the witness's log; start its service, or: " + e.command("witness")
	return e.checkLag("the witness", remedy, func(c operator.Cosigned) bool { return c.Role == record.Witness })
}

func (e *exam) checkWatchtowers() (found []Check) {
	if e.settingsErr != nil {
		return unchecked("settings")
	}
	for _, watcher := range e.settings.Watchers {
		// Only the host: the rest of a URL may hold a secret.
		found = append(found, e.checkLag(watcher.URL.Host, "read the body's log; see that the watcher can be reached and has enrolled this body",
			func(c operator.Cosigned) bool { return c.KeyID == watcher.Key.Key.ID().String() })...)
	}
	return orOK(found, "no remote watcher is listed")
}

func (e *exam) checkLag(who, remedy string, is func(operator.Cosigned) bool) []Check {
	status, err := e.status()
	if err != nil {
		return uncheckedWithout(err)
	}
	heads := slices.DeleteFunc(slices.Clone(status.Cosigned), func(c operator.Cosigned) bool { return !is(c) })
	if len(heads) == 0 {
		return warn(who+" has cosigned nothing", remedy)
	}
	var cosigned int64
	for _, head := range heads {
		cosigned = max(cosigned, head.Entries)
	}
	snapshot, err := ledger.Read(ledger.At(string(e.dir)))
	if err != nil {
		return unchecked("ledger")
	}
	defer snapshot.Close()
	// A span takes in the whole of its last second.
	_, due, err := snapshot.Span(time.Time{}, time.UnixMilli(behindMs(status)).Add(-time.Second))
	if err != nil {
		return failEach(err, e.command("verify"))
	}
	detail := fmt.Sprintf("%s has cosigned %d of %d entries", who, cosigned, status.Entries)
	if cosigned < due {
		return e.lagging(fmt.Sprintf("%s, and is over %d heartbeats behind", detail, lagBeats), remedy)
	}
	return ok(detail)
}
