//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// newDatabase returns the DSN of an empty one.
func newDatabase(t *testing.T) string {
	t.Helper()
	dsn := os.Getenv("VERAX_TEST_POSTGRES")
	if dsn == "" {
		unmet(t, `VERAX_TEST_POSTGRES is not set; run "make e2e"`)
	}
	conn, err := pgx.Connect(t.Context(), dsn)
	must.Succeed(t, err)
	name := "verax_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
	must.Succeed(t, err)
	t.Cleanup(func() {
		defer conn.Close(context.Background())
		_, err := conn.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		must.Succeed(t, err)
	})
	address, err := url.Parse(dsn)
	must.Succeed(t, err)
	address.Path = name
	return address.String()
}

func startReplicas(t *testing.T, flags ...string) (a, b *rig.Watchtower) {
	t.Helper()
	a = rig.NewWatchtower(t)
	a.Postgres = newDatabase(t)
	b = a.Replica()
	a.Serve(flags...)
	b.Serve(flags...)
	return a, b
}

func TestLosingAReplicaLosesNoHeadAndRaisesNoSilence(t *testing.T) {
	t.Parallel()
	hook := rig.NewWebhook(t)
	flags := []string{"--max-silence=4s", "--webhook", hook.URL}
	a, b := startReplicas(t, flags...)
	state := newBeatingState(t, a.Watcher(), b.Watcher())
	a.Enroll(state)
	body := state.Serve()

	for _, pair := range [][2]*rig.Watchtower{{a, b}, {b, a}} {
		lost, left := pair[0], pair[1]
		requireServed(state, body)
		state.AwaitCosigned()
		cosigned := state.Status().Entries
		lost.Kill()
		head, err := checkpoint.ParseHead([]byte(rig.ReadFile(t, left.Head(state))))
		must.Succeed(t, err)
		if head.Size < cosigned {
			t.Fatalf("%d entries were cosigned, and the other replica holds %d", cosigned, head.Size)
		}
		for range 5 { // Longer than the limit.
			left.AwaitBeat(state)
		}
		requireServed(state, body)
		state.AwaitCosigned()
		lost.Serve(flags...)
		state.Verify("--checkpoint", lost.Head(state), "--watcher-key", left.KeyFile())
	}
	hook.RequireNone(state)
}

// A history is a tree that a test can fork.
type history struct {
	size   int64
	stored []tlog.Hash
}

func (h history) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, i := range indexes {
		hashes = append(hashes, h.stored[i])
	}
	return hashes, nil
}

// extend adds a random entry, and returns the add-checkpoint request that proves it.
func (h history) extend(t *testing.T, origin string, key checkpoint.PrivateKey) (history, checkpoint.Head, string) {
	t.Helper()
	added, err := tlog.StoredHashes(h.size, []byte(rand.Text()), h)
	must.Succeed(t, err)
	next := history{h.size + 1, slices.Concat(h.stored, added)}
	head := checkpoint.Head{Origin: origin, Size: next.size}
	head.Root, err = tlog.TreeHash(next.size, next)
	must.Succeed(t, err)
	request := fmt.Sprintf("old %d\n", h.size)
	if h.size > 0 {
		proof, err := tlog.ProveTree(next.size, h.size, next)
		must.Succeed(t, err)
		for _, hash := range proof {
			request += hash.String() + "\n"
		}
	}
	signed, err := head.Sign(key)
	must.Succeed(t, err)
	return next, head, request + "\n" + string(signed)
}

func TestRacingReplicasNeverCosignTwoHistories(t *testing.T) {
	t.Parallel()
	const origin = "fork.example"
	a, b := startReplicas(t)
	key := checkpoint.GenerateKey()
	a.Operate("enroll", checkpoint.VerifierKey{Name: origin, Key: key.Public()}.String()).Expect(0)

	var agreed history
	var held checkpoint.Head
	for round := range 100 {
		var group sync.WaitGroup
		var forks [4]history
		var heads [4]checkpoint.Head
		var statuses [4]int
		start := make(chan struct{})
		for i, replica := range []*rig.Watchtower{a, b, a, b} {
			var request string
			forks[i], heads[i], request = agreed.extend(t, origin, key)
			group.Go(func() {
				<-start
				statuses[i], _, _ = rig.Exchange(http.MethodPost, "http://"+replica.Listen+"/add-checkpoint", request)
			})
		}
		close(start)
		group.Wait()
		if !slices.Equal(slices.Sorted(slices.Values(statuses[:])), []int{200, 409, 409, 409}) {
			t.Fatalf("round %d: want one cosignature and three conflicts, got %v", round, statuses)
		}
		winner := slices.Index(statuses[:], http.StatusOK)
		agreed, held = forks[winner], heads[winner]
	}
	for _, replica := range []*rig.Watchtower{a, b} {
		head, err := checkpoint.OpenHead([]byte(replica.Operate("head", origin).Expect(0).Stdout), key.Public())
		must.Succeed(t, err)
		if head != held {
			t.Errorf("want the head %v, got %v", held, head)
		}
		replica.Operate("status").Expect(3) // The forks were signed, so they are reported.
	}
}
