package gate

import "time"

// What one call may add to the ledger.
const (
	maxNameBytes      = 256
	maxKeptForAllow   = 64 << 10
	maxKeptForRefusal = 4 << 10
	maxInputs         = 64
	maxInputIDBytes   = 256
	// entryBytes is more than a decision and its row take without their arguments.
	entryBytes = 2 << 10
)

// Holds.
const (
	maxOpenHolds = 100 // for each tenant
	// endedHoldKept is how long an absent caller can still learn that its hold was rejected or expired.
	endedHoldKept = time.Hour
)

// What a _ref remembers.
const (
	refLifetime    = 24 * time.Hour
	maxReplayBytes = 1 << 20
)

// A tenant's budget of refusals and holds: so many at once, and one more in each interval.
// A hold costs one more for each refusalBytes of its arguments.
const (
	refusalBurst    = 2000
	refusalInterval = 6 * time.Second
	refusalBytes    = 64 << 10
	// RetryAfter is how long a throttled tenant waits for its next recorded refusal.
	RetryAfter = refusalInterval
	// throttledEvery is how often the calls past that budget are counted in the ledger.
	throttledEvery = 2 * time.Second
)

// Halts.
const (
	maxCauses       = 64 // further orders wait in the directory, and halt in their turn
	maxReasonBytes  = 1 << 10
	maxRefusedTools = 16
	maxRecentOrders = 8
)

// maxGaps is how many missed heartbeats the vitals remember.
const maxGaps = 16

const tendEvery = 250 * time.Millisecond
