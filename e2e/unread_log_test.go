package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

// startUnread starts a proxy whose log is read only up to the line that says it serves, and gives the rest.
func startUnread(t *testing.T, s setup) (*proxy, io.Reader) {
	rest, stderr, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = rest.Close() })
	cmd := s.command(t.Context(), t, "serve", "--listen", "127.0.0.1:0")
	cmd.Stderr = stderr
	must(t, cmd.Start())
	must(t, stderr.Close())
	p := &proxy{process: &process{cmd: cmd, exited: make(chan struct{})}, HTTP: &http.Transport{}}
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	lines := bufio.NewReader(rest)
	for len(p.log.lines("serving")) == 0 {
		line, err := lines.ReadBytes('\n')
		must(t, err)
		_, _ = p.log.Write(line)
	}
	p.URL = p.servedURL(t)
	return p, lines
}

func TestAnUnreadLogHoldsNothingUp(t *testing.T) {
	t.Parallel()
	needUnix(t)
	// The child serves only once all that it writes to its stderr has been read.
	noisy := child("sh", "-c", `yes `+strings.Repeat("x", 500)+` | head -n 20000 >&2; exec "$0" serve --stdio -c child.yaml`, binary)
	for _, resumes := range []bool{false, true} {
		p, rest := startUnread(t, setup{
			Config: withAdmin + "\nupstreams: {noisy: {type: mcp, " + noisy + "}}\nmethods: {a/b: {mcp: noisy}}",
			Files:  map[string]string{"child.yaml": drainRoutes},
		})
		c := p.connect(t, modern)
		// Each of these calls logs 500 bytes.
		batch := "[" + strings.Repeat(rpc("a/"+strings.Repeat("x", 200), "{}")+",", 99) + rpc("a/b", "{}") + "]"
		for range 100 {
			c.call("a/b", `{}`).wantResult(t, `{"ok":true}`)
			in := p.dial(t, legacy).send(batch)
			_, _ = in.receive() // the inbox takes no batch for a message
			wantText(t, in.head.Body, `"ok":true`)
		}
		metrics := p.scrape(t)
		wantText(t, metrics, "\nmcpproxy_log_dropped_lines_total ")
		wantNoText(t, metrics, "\nmcpproxy_log_dropped_lines_total 0\n")
		if resumes {
			go func() { _, _ = io.Copy(&p.log, rest) }()
			wantText(t, p.waitLog(t, "log lines were dropped, since nothing read them", 1), `"lines":`)
		}
		p.terminate()
		wantEqual(t, "the exit status", p.wait(), 0)
	}
}
