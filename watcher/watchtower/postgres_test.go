//go:build e2e

package watchtower

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"verax/checkpoint/must"
	"verax/watcher/watchtower/store"
)

func TestADirectoryWorksWithOneDatabaseOnly(t *testing.T) {
	dsn, schema := os.Getenv("VERAX_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	if dsn == "" {
		t.Fatal("set VERAX_TEST_POSTGRES to the connection string of a scratch database")
	}
	t.Setenv("PGOPTIONS", "-c search_path="+schema)
	conn := must.Get(pgx.Connect(t.Context(), dsn))
	defer conn.Close(context.Background())
	must.Get(conn.Exec(t.Context(), "CREATE SCHEMA "+schema))
	defer func() { must.Get(conn.Exec(t.Context(), "DROP SCHEMA "+schema+" CASCADE")) }()
	open := func(dir Dir, want error) {
		t.Helper()
		if _, err := dir.Do(t.Context(), dsn, Request{Action: Enroll}); !errors.Is(err, want) {
			t.Fatalf("%v, want %v", err, want)
		}
	}
	first, second := Dir(filepath.Join(t.TempDir(), "tower")), Dir(t.TempDir())
	must.Get(first.Init(""))
	if err := os.CopyFS(string(second), os.DirFS(string(first))); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []Dir{first, second, first, second} {
		open(dir, nil)
	}

	must.Get(conn.Exec(t.Context(), "DROP TABLE verax_watch, verax_bodies"))
	open(first, store.ErrOtherStore)
	if _, err := conn.Exec(t.Context(), "SELECT FROM verax_watch"); err == nil {
		t.Fatal("the tables were made again")
	}
	open(Dir(t.TempDir()), nil) // makes another store
	open(second, store.ErrOtherStore)
}
