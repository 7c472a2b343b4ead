package subscriptions

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

var alice, bob = routes.Owner{Caller: "alice"}, routes.Owner{Caller: "bob"}

// fileServer is an upstream that lists two resources, and remembers the last changes that it was told of.
type fileServer struct {
	upstream.MCPService
	told upstream.SubscriptionChanges
}

func (*fileServer) Catalog() *upstream.Catalog {
	return &upstream.Catalog{HasResources: true, Resources: []protocol.Object{
		protocol.Object{}.WithText("name", "a").WithText("uri", "file:///a"),
		protocol.Object{}.WithText("name", "b").WithText("uri", "file:///b"),
	}}
}

func (f *fileServer) ChangeSubscriptions(_ context.Context, changes upstream.SubscriptionChanges) {
	f.told = changes
}

func newStreams(t *testing.T) (*Streams, *fileServer) {
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte("upstreams: {files: {type: mcp, url: 'http://127.0.0.1:1', expose: all}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, _, _ := config.Load(config.Options{Files: []string{path}})
	plan, _ := routes.Compile(cfg)
	files, tables, memory := &fileServer{}, &routes.Current{}, store.NewMemory(time.Now)
	t.Cleanup(func() { _ = memory.Close() })
	tables.Swap(plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{MCP: map[string]upstream.MCPService{"files": files}},
		Store:     memory, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{},
	}}), func() {})
	return New(tables, nil), files
}

func open(t *testing.T, s *Streams, session string, owner routes.Owner, wants ...routes.Change) *Stream {
	t.Helper()
	stream, problem := s.Open(session, owner, "", wants, 3)
	if problem != nil {
		t.Fatal(problem)
	}
	return stream
}

func TestChangesAreMergedAndGoOnlyToThoseTheyConcern(t *testing.T) {
	s, _ := newStreams(t)
	a, b := Updated("file:///a"), Updated("file:///b")
	both, one := open(t, s, "", alice, a, b), open(t, s, "", bob, a)
	s.Broadcast(b, nil)
	s.Broadcast(b, nil)
	s.Broadcast(a, func(owner routes.Owner) bool { return owner == alice })
	if got := s.TakePending(both); len(both.Wake) != 1 || !slices.Equal(got, []routes.Change{b, a}) {
		t.Errorf("alice's stream has %v", got)
	}
	if got := slices.Concat(s.TakePending(both), s.TakePending(one)); len(one.Wake) != 0 || len(got) != 0 {
		t.Errorf("%v is still pending", got)
	}
}

func TestASessionReplacesItsStreamEvenAtTheLimit(t *testing.T) {
	s, _ := newStreams(t)
	old := open(t, s, "one", alice)
	open(t, s, "two", alice)
	open(t, s, "", bob)
	if _, problem := s.Open("", bob, "", nil, 3); problem == nil {
		t.Error("a fourth stream was opened")
	}
	open(t, s, "one", alice)
	if _, stillOpen := <-old.Wake; stillOpen {
		t.Error("the old stream was not ended")
	}
	s.Close(old) // must leave the new one as the session's
	s.EndSession("one")
	if s.Len() != 2 {
		t.Errorf("%d streams are left, want 2", s.Len())
	}
}

func TestUpstreamsAreToldOnlyWhatChanges(t *testing.T) {
	s, files := newStreams(t)
	a, b := upstream.Subscription{Owner: alice, URI: "file:///a"}, upstream.Subscription{Owner: alice, URI: "file:///b"}
	want := func(wanted map[upstream.Subscription]bool) {
		t.Helper()
		if !reflect.DeepEqual(files.told, upstream.SubscriptionChanges{Wanted: wanted}) {
			t.Errorf("the upstream was told %v, want %v", files.told, wanted)
		}
	}
	first := open(t, s, "", alice, Updated(a.URI))
	want(map[upstream.Subscription]bool{a: true})
	second := open(t, s, "", alice, Updated(b.URI))
	want(map[upstream.Subscription]bool{b: true})
	both := open(t, s, "", alice, Updated(a.URI), Updated(b.URI))
	s.Close(first)
	s.Close(both)
	want(map[upstream.Subscription]bool{a: false, b: true})
	s.Close(second)
	want(map[upstream.Subscription]bool{b: false})
}
