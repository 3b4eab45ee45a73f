package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

type postgresStore struct {
	pool pool
	// id is checked at each update and tick, since a database can be replaced under a running tower.
	id string
	// Only refresh writes the cache, so an older row never replaces a newer.
	cache      cache
	refreshing *semaphore.Weighted
	// begun counts the refreshes that have begun, and fresh is the number of the last that ended well.
	begun atomic.Int64
	fresh int64
	// seen is the database snapshot that the cache matches, and server the run of the server that gave it.
	seen   *string
	server time.Time
}

// OpenPostgres connects to PostgreSQL 13 or later, and gives the store with its id. If an id
// is wanted, any other database is ErrOtherStore. If none is, it makes tables that are not there.
func OpenPostgres(ctx context.Context, dsn, wanted string) (_ Store, id string, err error) {
	conns, err := connect(ctx, dsn)
	if err != nil {
		return nil, "", err
	}
	err = conns.call(ctx, loadTimeout, func(ctx context.Context, conn *pgx.Conn) (err error) {
		id, err = prepare(ctx, conn, wanted)
		return err
	})
	if err != nil {
		conns.Close()
		return nil, "", err
	}
	return &postgresStore{pool: conns, id: id, refreshing: semaphore.NewWeighted(1)}, id, nil
}

// selectBody leaves out a cold part that the cache has.
const selectBody = `SELECT hot, CASE WHEN cold_sum IS DISTINCT FROM $2 THEN cold END FROM verax_bodies WHERE origin = $1`

// scanBody reads the answer to selectBody.
func scanBody(row pgx.Row, origin string, known entry) (*fleet.Body, error) {
	var hot, cold []byte
	if err := row.Scan(&hot, &cold); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	} else if hot == nil {
		return nil, nil
	}
	return decode(origin, hot, cold, known.body)
}

func (s *postgresStore) Update(ctx context.Context, origin string, fn func(*fleet.Body) bool) error {
	return s.pool.call(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		old, err := s.lock(ctx, conn, origin)
		if err != nil {
			return err
		}
		e, err := apply(origin, old, fn)
		if e == nil {
			_, rollback := conn.Exec(ctx, "ROLLBACK")
			return errors.Join(err, rollback)
		}
		var batch pgx.Batch
		if e.cold == nil {
			batch.Queue(`UPDATE verax_bodies SET hot = $2, changed = pg_current_xact_id() WHERE origin = $1`, []byte(origin), e.hot)
		} else {
			batch.Queue(`UPDATE verax_bodies SET hot = $2, changed = pg_current_xact_id(),
				cold = $3, cold_sum = sha256($3), cold_changed = pg_current_xact_id() WHERE origin = $1`, []byte(origin), e.hot, e.cold)
		}
		batch.Queue("COMMIT")
		if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("%w: %w", errInDoubt, err)
		}
		return nil
	})
}

// lock begins a transaction that holds the body's row. A body that is not there gets an
// empty row to hold, which is either filled or rolled back.
func (s *postgresStore) lock(ctx context.Context, conn *pgx.Conn, origin string) (body *fleet.Body, err error) {
	known := s.cache.get(origin)
	var batch pgx.Batch
	batch.Queue("BEGIN")
	batch.Queue(`SELECT FROM verax_watch WHERE id = $1`, s.id).QueryRow(func(row pgx.Row) error { return ours(row.Scan()) })
	batch.Queue(`INSERT INTO verax_bodies (origin) VALUES ($1) ON CONFLICT DO NOTHING`, []byte(origin))
	batch.Queue(selectBody+" FOR UPDATE", []byte(origin), known.coldSum).QueryRow(func(row pgx.Row) (err error) {
		body, err = scanBody(row, origin, known)
		return err
	})
	err = conn.SendBatch(ctx, &batch).Close()
	return body, err
}

func (s *postgresStore) Body(ctx context.Context, origin string) (body *fleet.Body, err error) {
	known := s.cache.get(origin)
	err = s.pool.call(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) (err error) {
		body, err = scanBody(conn.QueryRow(ctx, selectBody, []byte(origin), known.coldSum), origin, known)
		return err
	})
	return body, err
}

// Bodies shares a refresh with whoever else was waiting when it began.
func (s *postgresStore) Bodies(ctx context.Context) ([]*fleet.Body, error) {
	asked := s.begun.Load()
	if err := s.refreshing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.refreshing.Release(1)
	if s.fresh <= asked {
		number, timeout := s.begun.Add(1), callTimeout
		if s.seen == nil {
			timeout = loadTimeout
		}
		if err := s.pool.call(ctx, timeout, s.refresh); err != nil {
			return nil, err
		}
		s.fresh = number
	}
	return s.cache.bodies(), nil
}

// refresh reads the rows whose writers the last snapshot could not see. A counter or a
// time would miss a transaction that took its number early and committed late.
func (s *postgresStore) refresh(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		var snapshot string
		var server time.Time
		if err := tx.QueryRow(ctx, `SELECT pg_current_snapshot()::text, pg_postmaster_start_time()`).Scan(&snapshot, &server); err != nil {
			return err
		}
		// A standby that took over, or a restored backup, may use the same transaction ids again.
		if !server.Equal(s.server) {
			s.seen, s.server = nil, server
			s.cache.clear()
		}
		rows, _ := tx.Query(ctx, `
			SELECT origin, hot, cold_sum, CASE WHEN pg_visible_in_snapshot(cold_changed, seen) IS NOT TRUE THEN cold END
			FROM verax_bodies, CAST($1::text AS pg_snapshot) AS seen
			WHERE pg_visible_in_snapshot(changed, seen) IS NOT TRUE ORDER BY origin`, s.seen)
		var origin, hot, coldSum, cold []byte
		_, err := pgx.ForEachRow(rows, []any{&origin, &hot, &coldSum, &cold}, func() error {
			body, err := decode(string(origin), hot, cold, s.cache.get(string(origin)).body)
			if err == nil {
				s.cache.put(entry{body, coldSum})
			}
			return err
		})
		if err == nil {
			s.seen = &snapshot
		}
		return err
	})
}

// Tick goes by the database's time alone, so replicas' clocks need not agree. A reading
// is committed before anyone sees it, so no body can hold one that a crash takes back.
func (s *postgresStore) Tick(ctx context.Context) (watcher.Steady, error) {
	return s.reading(ctx, `UPDATE verax_watch SET ticked_at = clock_timestamp(),
		clock_ns = clock_ns + least(greatest(extract(epoch FROM clock_timestamp() - ticked_at) * 1e9, 0), $1::bigint)::bigint
		WHERE id = $2 RETURNING clock_ns`, int64(maxTick), s.id)
}

func (s *postgresStore) Clock(ctx context.Context) (watcher.Steady, error) {
	return s.reading(ctx, `SELECT clock_ns FROM verax_watch WHERE id = $1`, s.id)
}

func (s *postgresStore) reading(ctx context.Context, query string, args ...any) (reading watcher.Steady, err error) {
	err = s.pool.call(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		return ours(conn.QueryRow(ctx, query, args...).Scan(&reading))
	})
	return reading, err
}

func (s *postgresStore) TakeTurn(ctx context.Context, replica string) (turn Turn, err error) {
	err = s.pool.call(ctx, callTimeout, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			WITH taken AS (
				UPDATE verax_watch SET turn_holder = $1, turn_ends = now() + $2::interval, first_turn = coalesce(first_turn, now())
				WHERE turn_holder IS NULL OR turn_holder = $1 OR turn_ends < now() RETURNING one)
			SELECT EXISTS (SELECT FROM taken), floor(extract(epoch FROM coalesce(first_turn, now())) * 1000)::bigint FROM verax_watch`,
			replica, TurnLength).Scan(&turn.Mine, &turn.FirstMs)
	})
	return turn, err
}

func (s *postgresStore) Close() error {
	s.pool.Close()
	return nil
}
