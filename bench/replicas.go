//go:build unix

package main

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func init() { suites = append(suites, suite{"replicas", replicas}) }

// replicas measures two daemons on one PostgreSQL.
func replicas(ctx context.Context, r *report) {
	database, err := testkit.StartPostgres()
	if err != nil {
		r.row("Not measured: "+err.Error(), "", "", "", true)
		return
	}
	defer database.Remove()
	shared := "PLIMSOLL_DATABASE_URL=" + database.URL
	databaseLoad(ctx, r, database.URL, shared)
	move(ctx, r, "wasm", 300, shared)
	if r.hasCluster() {
		move(ctx, r, "Kubernetes", 20, append(onKubernetes, shared, "PLIMSOLL_POOL_SIZE=0")...)
	}
}

func move(ctx context.Context, r *report, where string, rounds int, env ...string) {
	var cells []func()
	for range 2 {
		d := startDaemon(ctx, env...)
		defer d.stop()
		session := must(d.a.OpenSession(ctx, client.SessionOptions{Key: where}))
		succeed(ctx, session, js(smallState))()
		cells = append(cells, succeed(ctx, session, js("rows[0].n++")))
	}
	// Each client has missed the other's cell, so this includes fetching that record.
	moved := medians(rounds, cells...)[0]
	r.row("A cell on the other replica than the last, "+where, ms(moved), "on the same: "+ms(medians(300, cells[0])[0]), "", true)
}

func databaseLoad(ctx context.Context, r *report, url string, env ...string) {
	const count, clients, cellsEach = 1000, 8, 5
	d := startDaemon(ctx, env...)
	defer d.stop()
	db := must(sql.Open("pgx", url))
	defer db.Close()
	all := make([]*client.Session, count)
	each := func(step func(i int)) (took time.Duration, grown, logged float64) {
		sizes := func() (stored, log float64) {
			must(0, db.QueryRowContext(ctx, "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'").Scan(&stored, &log))
			return stored / 1024 / count, log / 1024 / count
		}
		stored, log := sizes()
		start := time.Now()
		var working sync.WaitGroup
		for first := range clients {
			working.Go(func() {
				for i := first; i < count; i += clients {
					step(i)
				}
			})
		}
		working.Wait()
		took = time.Since(start)
		grown, logged = sizes()
		return took, grown - stored, logged - log
	}
	_, grown, _ := each(func(i int) { all[i] = d.sessionWith(ctx, smallState) })
	r.row(fmt.Sprintf("Database for a small wasm session, of %d", count), fmt.Sprintf("%.1f KiB", grown), "", "", true)
	took, grown, logged := each(func(i int) {
		for range cellsEach {
			succeed(ctx, all[i], js("rows[0].n++"))()
		}
	})
	r.row("Database for one more cell, before any vacuum", fmt.Sprintf("%.1f KiB", grown/cellsEach), fmt.Sprintf("its log: %.1f KiB", logged/cellsEach), "", true)
	r.row(fmt.Sprintf("Stored wasm cells, %d clients", clients), fmt.Sprintf("%.0f a second", count*cellsEach/took.Seconds()), "", "", true)
}
