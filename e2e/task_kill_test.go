package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/internal/store/redistest"
)

const killedConfig = `
upstreams:
  jobs: {type: http, url: %q}
tools:
  export:
    task: true
    params: {n: integer}
    steps:
      - {http: {upstream: jobs, method: POST, path: "/jobs/${{ params.n }}"}, as: job}
      - {state: {wait: "job/${{ job.body.id }}", shared: true}, as: called}
      - repeat:
          steps: [{http: {upstream: jobs, path: "/jobs/${{ job.body.id }}"}}]
          until: response.body.polls > 2
          every: 1s
    respond: {id: "${{ job.body.id }}", called: "${{ called.id }}"}
triggers:
  done:
    webhook: {auth: none}
    steps: [{state: {set: "job/${{ params.id }}", value: "${{ params }}", shared: true}}]
`

// polling connects a client that takes tasks.
func (p *proxy) polling(t testing.TB) *client {
	c := p.connect(t, modern)
	c.Capabilities = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	return c
}

// polledTask is the result of tasks/get, or of a call that starts a task.
type polledTask struct {
	TaskID, Status string
	Result         struct{ StructuredContent json.RawMessage }
	Error          rpcError
}

func (r reply) polled(t testing.TB) (task polledTask) {
	t.Helper()
	must(t, json.Unmarshal(r.wantResult(t, `{}`).Result, &task))
	return task
}

// pollToEnd gives a task once it no longer works.
func (c *client) pollToEnd(id string) (task polledTask) {
	c.t.Helper()
	c.Header.Set("Mcp-Name", id)
	defer c.Header.Del("Mcp-Name")
	waitUntil(c.t, "task "+id, func() bool {
		task = c.call("tasks/get", fmt.Sprintf(`{"taskId":%q}`, id)).polled(c.t)
		return task.Status != "working"
	})
	return task
}

// callingBack is a service that takes jobs, and tells some replica's webhook of each until that has answered.
type callingBack struct {
	replicas []atomic.Pointer[proxy]
	calling  sync.WaitGroup

	mu           sync.Mutex // guards the maps
	posts, polls map[string]int
}

func (s *callingBack) start(t *testing.T) (url string) {
	s.posts, s.polls = map[string]int{}, map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, counts := strings.TrimPrefix(r.URL.Path, "/jobs/"), s.polls
		if r.Method == http.MethodPost {
			counts = s.posts
			s.calling.Go(func() { s.callBack(t, id) })
			defer time.Sleep(rand.N(40 * time.Millisecond)) // so that some kills come during a POST
		}
		s.mu.Lock()
		counts[id]++
		n := counts[id]
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"id":%s,"polls":%d}`, id, n)
	}))
	t.Cleanup(func() { server.Close(); s.calling.Wait() })
	return server.URL
}

func (s *callingBack) callBack(t *testing.T, id string) {
	for t.Context().Err() == nil {
		time.Sleep(rand.N(400 * time.Millisecond))
		if strings.HasPrefix(s.replicas[rand.N(len(s.replicas))].Load().deliver(t.Context(), "done", `{"id":`+id+`}`), "200") {
			return
		}
	}
}

func TestTasksSurviveKills(t *testing.T) {
	t.Parallel()
	t.Run("on SQLite", func(t *testing.T) {
		t.Parallel()
		killOften(t, 1, func(config string) setup { s, _ := oneMachine(t, config); return s })
	})
	t.Run("on two replicas with Redis", func(t *testing.T) {
		t.Parallel()
		redis := redistest.Start(t)
		killOften(t, 2, func(config string) setup { return onRedis(setup{Config: config}, "redis://"+redis.Addr) })
	})
}

func killOften(t *testing.T, replicas int, setupOf func(config string) setup) {
	const kills, tasksPerKill = 50, 10
	rng, service := rand.New(rand.NewPCG(14, uint64(replicas))), &callingBack{replicas: make([]atomic.Pointer[proxy], replicas)}
	s := setupOf(fmt.Sprintf(killedConfig, service.start(t)))
	for i := range service.replicas {
		service.replicas[i].Store(startProxy(t, s))
	}
	var ids []string
	var survivor *proxy
	for kill := range kills {
		c := service.replicas[rng.IntN(replicas)].Load().polling(t)
		for range tasksPerKill {
			ids = append(ids, c.tool("export", fmt.Sprintf(`{"n":%d}`, len(ids))).polled(t).TaskID)
		}
		// Most lives are short. A few are long enough to take over the tasks of the dead, which are then killed again.
		longest := 200 * time.Millisecond
		if kill >= 20 && kill%5 == 0 {
			time.Sleep(2 * time.Second)
			longest = 2 * time.Second
		}
		time.Sleep(time.Duration(rng.Int64N(int64(longest))))
		victim := rng.IntN(replicas)
		service.replicas[victim].Load().kill(t)
		// After the last kill, the other replica is left to itself.
		if survivor = service.replicas[(victim+1)%replicas].Load(); kill < kills-1 || replicas == 1 {
			survivor = startProxy(t, s)
		}
		service.replicas[victim].Store(survivor)
	}
	lastKill, c, unknown := time.Now(), survivor.polling(t), 0
	for n, id := range ids {
		if task := c.pollToEnd(id); task.Status == "failed" {
			unknown++
			wantText(t, task.Error.Message, "outcome unknown")
		} else {
			wantEqual(t, "the status", task.Status, "completed")
			wantJSON(t, task.Result.StructuredContent, fmt.Sprintf(`{"id":%d,"called":%[1]d}`, n))
		}
	}
	service.mu.Lock()
	defer service.mu.Unlock()
	for id, n := range service.posts {
		wantEqual(t, "the POSTs of job "+id, n, 1)
	}
	if unknown > len(ids)/2 {
		t.Errorf("%d of %d tasks failed, though few had a POST under way", unknown, len(ids))
	}
	t.Logf("%d completed and %d failed with their outcome unknown, all within %s of the last kill", len(ids)-unknown, unknown, time.Since(lastKill))
}
