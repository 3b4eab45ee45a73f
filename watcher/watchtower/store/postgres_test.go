//go:build e2e

package store

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"verax/checkpoint/must"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

// newSchema gives a site in a schema of its own, and a connection to that.
func newSchema(t testing.TB) (site, *pgx.Conn) {
	dsn, name := os.Getenv("VERAX_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	if dsn == "" {
		t.Fatal("set VERAX_TEST_POSTGRES to the connection string of a scratch database")
	}
	if u, err := url.Parse(dsn); err == nil && u.Scheme != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&search_path="+name+"&application_name="+name, "&")
		dsn = u.String()
	} else {
		dsn += " search_path=" + name + " application_name=" + name
	}
	conn := must.Get(pgx.Connect(t.Context(), dsn))
	must.Get(conn.Exec(t.Context(), "CREATE SCHEMA "+name))
	var handles [2]Store
	end := func() {
		for _, s := range handles {
			if s != nil {
				s.Close()
			}
		}
	}
	t.Cleanup(func() {
		end()
		must.Get(conn.Exec(context.Background(), "DROP SCHEMA "+name+" CASCADE"))
		conn.Close(context.Background())
	})
	return func() (Store, Store) {
		end()
		var together sync.WaitGroup
		for i := range handles {
			together.Go(func() {
				s, _, err := OpenPostgres(t.Context(), dsn, "")
				handles[i] = must.Get(s, err)
			})
		}
		together.Wait()
		return handles[0], handles[1]
	}, conn
}

func TestPostgres(t *testing.T) {
	runSuite(t, func(t *testing.T) site { open, _ := newSchema(t); return open })
}

func TestPostgresSeesAChangeThatCommitsLate(t *testing.T) {
	open, _ := newSchema(t)
	a, b := open()
	update(t, a, "early", func(body *fleet.Body) bool {
		update(t, b, "later", enroll("later"))
		if n := len(must.Get(b.Bodies(t.Context()))); n != 1 {
			t.Errorf("%d bodies before the commit", n)
		}
		return enroll("early")(body)
	})
	if n := len(must.Get(b.Bodies(t.Context()))); n != 2 {
		t.Errorf("%d bodies after the commit", n)
	}
}

func TestPostgresOutlivesItsConnections(t *testing.T) {
	open, conn := newSchema(t)
	a, _ := open()
	update(t, a, "x", enroll("x"))
	must.Get(conn.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()`))
	update(t, a, "x", count)
	if got := must.Get(a.Bodies(t.Context()))[0].Unwatched; got != 1 {
		t.Errorf("%d updates", got)
	}
}

func TestPostgresClockSkipsAStallAndATurnEnds(t *testing.T) {
	open, conn := newSchema(t)
	a, b := open()
	must.Get(a.TakeTurn(t.Context(), "a"))
	for _, shift := range []string{"- interval '1 hour'", "+ interval '1 hour'"} {
		must.Get(conn.Exec(t.Context(), "UPDATE verax_watch SET turn_ends = now(), ticked_at = now() "+shift))
		if got := must.Get(a.Tick(t.Context())); got != watcher.Steady(maxTick) {
			t.Errorf("last tick %s: the clock shows %d", shift, got)
		}
	}
	if !must.Get(b.TakeTurn(t.Context(), "b")).Mine {
		t.Error("a turn that has ended was not handed on")
	}
}

func TestPostgresRefusesAStoreThatWasReplacedUnderIt(t *testing.T) {
	open, conn := newSchema(t)
	a, _ := open()
	must.Get(conn.Exec(t.Context(), "UPDATE verax_watch SET id = 'another'"))
	_, ticking := a.Tick(t.Context())
	if updating := a.Update(t.Context(), "x", enroll("x")); !errors.Is(ticking, ErrOtherStore) || !errors.Is(updating, ErrOtherStore) {
		t.Errorf("tick: %v; update: %v", ticking, updating)
	}
}

func BenchmarkPostgres(b *testing.B) {
	open, _ := newSchema(b)
	s, _ := open()
	benchmarkBeats(b, s)
}
