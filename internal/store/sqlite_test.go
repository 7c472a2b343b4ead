package store_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/internal/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPath has the characters that a SQLite URI must escape.
func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "a #1 100%", "state.db") }

func openSQLite(t testing.TB, path string, opts store.SQLiteOptions) *store.SQLite {
	s := store.NewSQLite(opts)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Open(path))
	return s
}

// sqliteCase is one process that has the file at path, with a clock of its own.
func sqliteCase(t *testing.T, path string) contractCase {
	var passed atomic.Int64
	s := openSQLite(t, path, store.SQLiteOptions{Now: func() time.Time { return time.Unix(2e9, passed.Load()) }})
	return contractCase{t, subject{s, func(d time.Duration) { passed.Add(int64(d)) }}, s.Space("test", roomy)}
}

// runSQL works on a file as another program would, and gives the first value of the result.
func runSQL(t *testing.T, path, statements string) (value string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	if strings.HasPrefix(statements, "SELECT") {
		must(t, db.QueryRow(statements).Scan(&value))
	} else {
		_, err = db.Exec(statements)
		must(t, err)
	}
	return value
}

func TestSQLite(t *testing.T) {
	testContract(t, func(t *testing.T) subject { return sqliteCase(t, newPath(t)).subject })
}

func TestSQLiteAgreesWithMemory(t *testing.T) {
	memory := store.NewMemory(time.Now)
	defer func() { must(t, memory.Close()) }()
	agree(t, memory, sqliteCase(t, newPath(t)).Store, store.Bounds{Keys: 16, Bytes: 1 << 20, Durable: true})
}

func TestSQLiteKeepsOnlyDurableSpaces(t *testing.T) {
	path, passing := newPath(t), store.Bounds{Keys: 10, Bytes: 1000}
	first := sqliteCase(t, path)
	first.set(a, "kept", 0)
	first.is(first.Store.Space("test", passing).Set(t.Context(), a, []byte("lost"), 0), nil)
	first.is(first.Close(), nil)
	second := sqliteCase(t, path)
	second.holds(a, "kept")
	value, err := second.Store.Space("test", passing).Get(t.Context(), a)
	second.gave(string(value), err, "")
}

func TestSQLiteIsShared(t *testing.T) {
	path := newPath(t)
	one, two := sqliteCase(t, path), sqliteCase(t, path)
	watchesAcross(one, two)

	own, far := one.hearing(), two.hearing()
	for i := range 50 {
		one.is(one.Publish(t.Context(), "t", []byte(strconv.Itoa(i))), nil)
	}
	for i := range 50 {
		one.gave(<-far, nil, strconv.Itoa(i))
	}
	one.gave(len(own), nil, "50")

	small := store.Bounds{Keys: 1, Bytes: 1000}
	one, two = one.in("small", small), two.in("small", small)
	one.set(a, "1", ttl)
	two.is(two.Set(t.Context(), b, []byte("2"), 0), store.ErrFull)
	two.pass(ttl)
	two.set(b, "2", 0)
	one.holds(b, "2")
}

func TestSQLiteOpenedByManyAtOnce(t *testing.T) {
	path := newPath(t)
	var processes sync.WaitGroup
	for range 8 {
		processes.Go(func() {
			s := store.NewSQLite(store.SQLiteOptions{})
			x := contractCase{T: t}
			x.is(s.Open(path), nil)
			for range 25 {
				_, _, err := s.Space("test", roomy).Incr(t.Context(), a, 0, 0)
				x.is(err, nil)
			}
			x.is(s.Close(), nil)
		})
	}
	processes.Wait()
	sqliteCase(t, path).holds(a, "200")
}

func TestSQLiteDropsWhatIsOld(t *testing.T) {
	path := newPath(t)
	x := sqliteCase(t, path)
	x.set(a, "1", ttl)
	for range 3 {
		x.is(x.Publish(t.Context(), "t", nil), nil)
	}
	x.pass(time.Hour)
	x.set(b, "2", 0)
	x.is(x.Close(), nil)
	x.gave(runSQL(t, path, "SELECT concat_ws(' ', keys, bytes, (SELECT count(*) FROM entries), (SELECT group_concat(id) FROM messages)) FROM spaces"), nil, "1 133 1 3")
}

func TestSQLiteWakesAWatcherThatMissedMessages(t *testing.T) {
	path := newPath(t)
	x := sqliteCase(t, path)
	changed := x.watching(a)
	runSQL(t, path, "INSERT INTO messages VALUES (7, 0, 'other', 't', NULL)")
	x.is(x.Publish(t.Context(), "t", nil), nil)
	x.wakes(changed)
}

func TestSQLiteFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	path := newPath(t)
	x := sqliteCase(t, path)
	x.set(a, "1", 0)
	for name, want := range map[string]string{filepath.Dir(path): "700", path: "600", path + "-wal": "600", path + "-shm": "600", path + "-wake": "600"} {
		info, err := os.Stat(name)
		must(t, err)
		x.gave(fmt.Sprintf("%s %o", name, info.Mode().Perm()), nil, name+" "+want)
	}
}

// A change to what this test expects needs a new format number. The dump itself is never edited.
func TestSQLiteFormat(t *testing.T) {
	dump, err := os.ReadFile("testdata/format1.sql")
	must(t, err)
	old, fresh := filepath.Join(t.TempDir(), "old.db"), newPath(t)
	runSQL(t, old, string(dump))
	x, cart := sqliteCase(t, old), store.Key{Group: "caller:é", Name: "cart"}
	x.holds(cart, "[1]")
	x.holds(a, "7")
	x.is(x.in("owned", store.Bounds{Keys: 200, Bytes: 1 << 15}).Set(t.Context(), ownedBy("ci", 0), make([]byte, 30_000), 0), store.ErrOverShare)
	x.pass(time.Minute)
	x.holds(a, "")
	x.is(x.Close(), nil)

	x = sqliteCase(t, fresh)
	x.watching(a)
	x.set(cart, "[1]", 0)
	x.set(a, "7", time.Minute)
	x.in("owned", roomy).set(store.Key{Group: "g", Name: "a", Owner: "ci"}, "8", 0)
	x.is(x.Close(), nil)
	for _, query := range []string{
		"SELECT concat_ws(' ', application_id, user_version, journal_mode) FROM pragma_application_id, pragma_user_version, pragma_journal_mode",
		"SELECT group_concat(concat_ws(' ', s.name, c.name, c.type, c.pk)) FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c",
		"SELECT group_concat(concat_ws(' ', name, keys, bytes, watched)) FROM spaces",
		"SELECT group_concat(concat_ws(' ', space, field, expires, owner, value)) FROM entries",
		"SELECT group_concat(concat_ws(' ', space, name, keys, bytes)) FROM owners",
		"SELECT group_concat(concat_ws(' ', id, sent, topic, body)) FROM messages",
	} {
		x.gave(runSQL(t, fresh, query), nil, runSQL(t, old, query))
	}
}

func TestSQLiteLeavesUnusableFilesAlone(t *testing.T) {
	sound := func(t *testing.T, path string) []byte {
		x := sqliteCase(t, path)
		x.set(a, strings.Repeat("x", 50_000), 0)
		x.is(x.Close(), nil)
		data, err := os.ReadFile(path)
		must(t, err)
		return data
	}
	for name, c := range map[string]struct {
		prepare func(t *testing.T, path string)
		want    string
	}{
		"text":     {func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("tools: {}"), 0o600)) }, "is not a SQLite file"},
		"one byte": {func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("x"), 0o600)) }, "is not a SQLite file"},
		"foreign":  {func(t *testing.T, path string) { runSQL(t, path, "CREATE TABLE notes (text)") }, "belongs to another program"},
		"newer":    {func(t *testing.T, path string) { sound(t, path); runSQL(t, path, "PRAGMA user_version = 2") }, "has format 2"},
		"altered":  {func(t *testing.T, path string) { sound(t, path); runSQL(t, path, "DROP TABLE owners") }, `has no table "owners"`},
		"cut":      {func(t *testing.T, path string) { must(t, os.Truncate(path, int64(len(sound(t, path))/2))) }, "is damaged"},
		"scribbled": {func(t *testing.T, path string) {
			data := sound(t, path)
			copy(data[2*4096:], strings.Repeat("?", 4096))
			must(t, os.WriteFile(path, data, 0o600))
		}, "is damaged"},
		"large and scribbled": {func(t *testing.T, path string) {
			sound(t, path)
			runSQL(t, path, "INSERT INTO entries (space, field, value) VALUES ('test', x'00', zeroblob(20000000))")
			data, err := os.ReadFile(path)
			must(t, err)
			copy(data[len(data)/2:], strings.Repeat("?", 2*4096))
			must(t, os.WriteFile(path, data, 0o600))
		}, "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.db")
			c.prepare(t, path)
			before, err := os.ReadFile(path)
			must(t, err)
			s := store.NewSQLite(store.SQLiteOptions{})
			if err := s.Open(path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got error %v, want one with the path and %q", err, c.want)
			}
			must(t, s.Close())
			if after, err := os.ReadFile(path); err != nil || string(after) != string(before) {
				t.Errorf("the file was changed (error %v)", err)
			}
		})
	}
}

func TestSQLiteOnAFullDisk(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	s := openSQLite(t, newPath(t), store.SQLiteOptions{Logger: zap.New(core)})
	x := contractCase{t, subject{Store: s}, s.Space("test", roomy)}
	x.set(a, "1", 0)
	must(t, s.LimitPages(20))
	if err := x.Set(t.Context(), a, make([]byte, 200_000), 0); err == nil || !strings.Contains(fmt.Sprint(logs.All()[0].ContextMap()), "disk is full") {
		t.Errorf("got error %v and the log %v", err, logs.All())
	}
	x.holds(a, "1")
	must(t, s.LimitPages(1000))
	x.set(a, strings.Repeat("x", 200_000), 0)
}
