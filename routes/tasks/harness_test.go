package tasks_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/tasks"
	"mcpproxy/upstream"
)

// These tests run in the fake time of synctest, where the store takes no time and a request takes requestTime.
const requestTime = 40 * time.Millisecond

func compile(t *testing.T, config string) *routes.Plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte("upstreams: {api: {type: http, url: 'http://127.0.0.1:1'}}\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded := app.Load(app.Source{Files: []string{path}})
	if err := loaded.Err(); err != nil {
		t.Fatalf("%v\n%s", err, config)
	}
	return loaded.Plan
}

// world is what processes share: a store, and a service that answers with the path that it was asked for.
type world struct {
	store store.Store

	mu sync.Mutex // guards requests
	// requests counts them by method and path.
	requests map[string]int
}

func newWorld(t *testing.T) *world {
	w := &world{store: store.NewMemory(time.Now), requests: map[string]int{}}
	t.Cleanup(func() { _ = w.store.Close() })
	return w
}

// sent gives how often each path was asked for with a method.
func (w *world) sent(method string) map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths := map[string]int{}
	for request, n := range w.requests {
		if path, ok := strings.CutPrefix(request, method+" "); ok {
			paths[path] = n
		}
	}
	return paths
}

// process is one proxy. Once it is cut off, nothing that it does reaches the world.
type process struct {
	*world
	tables routes.Current
	tasks  *tasks.Manager
	masker mask.Masker
	cutOff atomic.Bool
	// loseReply makes its next Swap take effect and then fail.
	loseReply atomic.Bool
	// posting counts its POSTs that are under way.
	posting atomic.Int64
}

func (w *world) start(t *testing.T, plan *routes.Plan) *process {
	p := &process{world: w}
	p.tasks = tasks.New(tasks.Options{Acquire: p.tables.ForTasks, Clock: engine.RealClock{}, Logger: zap.NewNop(), Worker: rand.Text()})
	p.load(plan)
	p.tasks.KeepLease()
	p.tasks.TakeOver()
	t.Cleanup(func() { p.tasks.Close(time.Minute) })
	return p
}

func (p *process) load(plan *routes.Plan) {
	p.tables.Swap(plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{HTTP: map[string]upstream.HTTPService{"api": p}}, Store: processStore{p.store, p},
		Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &p.masker, Tasks: p.tasks,
	}}), func() {})
}

// kill reports whether a POST was under way.
func (p *process) kill() bool {
	p.cutOff.Store(true)
	posting := p.posting.Load() > 0
	p.tasks.Close(0)
	return posting
}

var errCutOff = errors.New("cut off")

// Do implements upstream.HTTPService.
func (p *process) Do(ctx context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	if p.cutOff.Load() || ctx.Err() != nil {
		return nil, errCutOff
	}
	p.mu.Lock()
	p.requests[req.Method+" "+req.Path]++
	p.mu.Unlock()
	if req.Method == http.MethodPost {
		p.posting.Add(1)
		defer p.posting.Add(-1)
	}
	takes := requestTime
	if req.Path == "/silent" {
		takes = engine.Forever
	}
	if err := (engine.RealClock{}).Sleep(ctx, takes); err != nil {
		return nil, err
	}
	reply := &upstream.HTTPResponse{Status: 200, Header: http.Header{"Content-Type": {"application/json"}}, Body: fmt.Appendf(nil, `{"path":%q}`, req.Path)}
	if strings.Contains(req.Path, "3/") { // large enough to be stored apart
		reply.Body = fmt.Appendf(nil, `{"path":%q,"more":"%2500s"}`, req.Path, "")
	}
	if strings.HasPrefix(req.Path, "/bytes") {
		reply.Header, reply.Body = http.Header{"Content-Type": {"image/png"}}, []byte("\x89\xff"+req.Path)
	} else if strings.HasPrefix(req.Path, "/broken") {
		reply.Status = 500
	}
	return reply, nil
}

type processStore struct {
	store.Store
	p *process
}

func (s processStore) Space(name string, bounds store.Bounds) store.Space {
	return processSpace{s.Store.Space(name, bounds), s.p}
}

type processSpace struct {
	store.Space
	p *process
}

func (s processSpace) Get(ctx context.Context, key store.Key) ([]byte, error) {
	if s.p.cutOff.Load() {
		return nil, errCutOff
	}
	return s.Space.Get(ctx, key)
}

func (s processSpace) List(ctx context.Context, group, prefix string) ([]store.Entry, error) {
	if s.p.cutOff.Load() {
		return nil, errCutOff
	}
	return s.Space.List(ctx, group, prefix)
}

func (s processSpace) Set(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	if s.p.cutOff.Load() {
		return errCutOff
	}
	return s.Space.Set(ctx, key, value, ttl)
}

func (s processSpace) Swap(ctx context.Context, key store.Key, old, value []byte, ttl time.Duration) (bool, error) {
	if s.p.cutOff.Load() {
		return false, errCutOff
	}
	swapped, err := s.Space.Swap(ctx, key, old, value, ttl)
	if s.p.loseReply.Swap(false) {
		return false, errCutOff
	}
	return swapped, err
}

func (s processSpace) Incr(ctx context.Context, key store.Key, start int, ttl time.Duration) (int, time.Duration, error) {
	if s.p.cutOff.Load() {
		return 0, 0, errCutOff
	}
	return s.Space.Incr(ctx, key, start, ttl)
}

func (s processSpace) Delete(ctx context.Context, key store.Key) error {
	if s.p.cutOff.Load() {
		return errCutOff
	}
	return s.Space.Delete(ctx, key)
}

// serve makes a request as a client with the tasks extension.
func (p *process) serve(t *testing.T, kind protocol.Kind, name string, params protocol.Object) protocol.Object {
	t.Helper()
	table := p.tables.Peek()
	got, problem := table.Serve(t.Context(), table.Request(kind, name, params))
	if problem != nil {
		t.Fatalf("%s: %v", name, problem)
	}
	return got.Fields
}

// startTask gives the id of a new task of the tool "job".
func (p *process) startTask(t *testing.T) string {
	t.Helper()
	return p.serve(t, protocol.Tool, "job", nil).Text("taskId")
}

func (p *process) aboutTask(t *testing.T, method, id string) protocol.Object {
	t.Helper()
	return p.serve(t, protocol.Method, method, protocol.Object{}.WithText("taskId", id))
}

// await gives a task once it no longer works.
func (p *process) await(t *testing.T, id string) protocol.Object {
	t.Helper()
	for range 3 * 3600 {
		if task := p.aboutTask(t, protocol.MethodGetTask, id); task.Text("status") != "working" {
			return task
		}
		time.Sleep(time.Second)
	}
	t.Fatal("the task is stuck")
	return nil
}

func wantTask(t *testing.T, task protocol.Object, status string, parts ...string) {
	t.Helper()
	for _, part := range append(parts, `"status":"`+status+`"`) {
		if !strings.Contains(string(task.Raw()), part) {
			t.Errorf("the task is %s, want it to have %s", task.Raw(), part)
		}
	}
}
