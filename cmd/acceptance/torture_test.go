package acceptance

import (
	"crypto/rand"
	"flag"
	mathrand "math/rand/v2"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

var killCount = flag.Int("kills", 3, "how often the torture test kills a body under load")

func TestTortureByKills(t *testing.T) {
	t.Parallel()
	const perLedger = 25 // each is verified after every kill, which takes longer as it grows
	rng, kills, answers := mathrand.New(mathrand.NewPCG(1, 0)), 0, 0
	for kills < *killCount && t.Run("ledger", func(t *testing.T) {
		count := min(perLedger, *killCount-kills)
		answers += killRepeatedly(t, count, rng)
		kills += count
	}) {
		continue
	}
	t.Logf("kills under load: %d, with %d calls answered", kills, answers)
}

func killRepeatedly(t *testing.T, kills int, rng *mathrand.Rand) (answers int) {
	g := newGateway(t, overHTTP)
	var answered []string
	for range kills {
		callers, wanted := startCallers(t, g.agent, 16, 0, rand.Text), 1+rng.IntN(80)
		// Large calls, so that kills also meet logs that are being turned over.
		fillers := startCallers(t, g.agent, 4, 0, func() string { return strings.Repeat(rand.Text(), 2300) })
		rig.WaitFor(t, "answers", func() bool { return len(callers.answered()) >= wanted })
		g.body.Kill()
		fillers.stop()
		answered = append(answered, callers.stop()...)
		g.state.Verify()
		if rng.IntN(4) == 0 { // and once more, early in the start
			g.state.StartServe().Kill()
		}
		g.serve()
	}
	g.body.Stop()
	g.requireEachRanOnce(t, answered)
	return len(answered)
}
