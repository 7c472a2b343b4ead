package peers

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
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

// connect gives two replicas, "a" and "b", on one store. Only b listens to any effect.
func connect(t *testing.T, onB Handlers) (a, b *Bus) {
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte("methods: {acme/a: {respond: {}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, _, _ := config.Load(config.Options{Files: []string{path}})
	plan, _ := routes.Compile(cfg)
	tables, memory := &routes.Current{}, store.NewMemory(time.Now)
	t.Cleanup(func() { _ = memory.Close() })
	tables.Swap(plan.Bind(routes.Deps{Services: engine.Services{Upstreams: &upstream.Set{}, Store: memory, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{}}}), func() {})
	a, b = &Bus{Store: memory, Logger: zap.NewNop(), Tables: tables, Replica: "a"}, &Bus{Store: memory, Logger: zap.NewNop(), Tables: tables, Replica: "b"}
	t.Cleanup(a.Listen(Handlers{Signal: func(Signal) {}}))
	t.Cleanup(b.Listen(onB))
	return a, b
}

// Replicas of the previous release must be able to read these.
func TestWireFormat(t *testing.T) {
	var got, published []string
	a, _ := connect(t, Handlers{Signal: func(s Signal) { got = append(got, s.Key) }, Answer: func(a *Answer) { got = append(got, a.ID) }})
	for _, topic := range []string{"edge", "replica:b"} {
		a.Store.Subscribe(topic, func(data []byte) { published = append(published, string(data)) })
	}
	a.Signal(t.Context(), Signal{Kind: CallCancelled, Session: "s", Key: "7"})
	if err := a.SendAnswer(t.Context(), "b", &Answer{Session: "s", ID: "ask-b-1", Value: protocol.Raw("{}")}); err != nil {
		t.Fatal(err)
	}
	a.Signal(t.Context(), Signal{Kind: CallCancelled, Session: "s", Key: strings.Repeat("7", maxCancelledID+1)})
	a.Local = true
	a.Signal(t.Context(), Signal{Kind: SessionEnded, Session: "s"})

	want := []string{`{"kind":"cancel","session":"s","key":"7"}`, `{"answer":{"session":"s","id":"ask-b-1","value":{}}}`}
	if !slices.Equal(published, want) || !slices.Equal(got, []string{"7", "ask-b-1"}) {
		t.Errorf("published %q, and b got %q", published, got)
	}
}

// client keeps the methods of the notifications that it gets.
type client []string

func (c *client) Send(m *protocol.Message) error {
	*c = append(*c, m.Method)
	return nil
}

func handOver(ctx context.Context, from *Bus, to string, peer routes.Peer) (routes.Result, *protocol.Error) {
	msg := &protocol.Message{ID: protocol.Int(1), Method: "acme/a"}
	return from.HandOver(ctx, to, from.Tables.Peek(), msg, &routes.Request{Header: http.Header{"X-Api-Key": {"the-key"}}, Peer: peer})
}

func TestAHandoverCarriesASlowCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := connect(t, Handlers{Handover: func(_ context.Context, header http.Header, _ []byte, client routes.Peer) (protocol.Raw, routes.Result, *protocol.Error) {
			_ = client.Send(&protocol.Message{Method: "acme/note"})
			time.Sleep(time.Minute)
			return nil, routes.Result{Fields: protocol.Object{}.WithText("key", header.Get("X-Api-Key"))}, nil
		}})
		var heard client
		result, problem := handOver(t.Context(), a, "b", &heard)
		if problem != nil || result.Fields.Text("key") != "the-key" || !slices.Equal(heard, client{"acme/note"}) {
			t.Errorf("got %s and %v, after %q", result.Fields.Raw(), problem, heard)
		}
		b.AwaitHandovers(t.Context())
	})
}

func TestAHandoverToAReplicaThatIsGoneFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := connect(t, Handlers{})
		began := time.Now()
		if _, problem := handOver(t.Context(), a, "gone", nil); problem == nil || problem.Code != protocol.CodeUnavailable || time.Since(began) != 4*time.Second {
			t.Errorf("got %v after %s", problem, time.Since(began))
		}
	})
}

func TestAClientThatLeavesCancelsTheHandedOverCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		a, b := connect(t, Handlers{Handover: func(ctx context.Context, _ http.Header, _ []byte, _ routes.Peer) (protocol.Raw, routes.Result, *protocol.Error) {
			leave()
			<-ctx.Done()
			return nil, routes.Result{}, nil
		}})
		_, _ = handOver(ctx, a, "b", nil)
		soon, cancel := context.WithTimeout(t.Context(), heartbeat/2)
		defer cancel()
		if !b.AwaitHandovers(soon) {
			t.Error("the call still runs")
		}
	})
}
