package downstream

import "time"

const (
	defaultTimeout = 60 * time.Second
	maxTimeout     = 24 * time.Hour

	// maxAnswer bounds one message from a server, and all pages of its tool list.
	maxAnswer = 32 << 20
	maxPages  = 1000
	maxTools  = 10000

	// maxProgress bounds one progress notice; a longer one is dropped.
	maxProgress = 16 << 10

	// probePatience is how long server/discover waits before initialize is tried.
	probePatience = 2 * time.Second
	// A list of 2026-07-28 is read again after its ttlMs, within these bounds.
	minListLife, usualListLife, maxListLife = time.Second, 30 * time.Second, time.Hour

	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A connection that lasted this long resets the back-off.
	stableAfter = 10 * time.Second
	// A call waits for a child's restart only if it is due this soon.
	restartPatience = time.Second

	// grace is the time given to each step of a farewell, and to a notice.
	grace = time.Second
	// maxNotices bounds the unanswered messages on their way to one server.
	maxNotices = 2048

	maxHeaderBytes = 1 << 20
	maxIdleConns   = 256
	// A server that closes an idle connection just as a call is written leaves
	// that call in doubt. Common servers do so after 2 to 5 s, so we close first.
	idleConnTimeout = 1500 * time.Millisecond
	dialTimeout     = 10 * time.Second

	// pipeBuffer is what a pipe commonly holds: the most worth moving at once.
	pipeBuffer = 64 << 10

	maxLogLine   = 1024
	maxLogLines  = 100
	logLineReset = 10 * time.Second
)
