package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	ossignal "os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	sdkmcp "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/upstream/mcp"
)

// runChild is the test binary as an upstream's process.
func runChild(mode string) {
	switch mode {
	case "slow-modern", "slow-legacy":
		time.Sleep(mcp.ProbeTimeout + 200*time.Millisecond)
		runChild(strings.TrimPrefix(mode, "slow-"))
	case "legacy":
		_ = streamServer(false).Run(context.Background(), &sdkmcp.StdioTransport{})
	case "modern":
		server := streamServer(true)
		server.AddReceivingMiddleware(refuseInitialize)
		_ = server.Run(context.Background(), &sdkmcp.StdioTransport{})
	case "crash":
		fmt.Fprintln(os.Stderr, "the key is hush")
		os.Exit(7)
	case "stubborn":
		ossignal.Ignore(syscall.SIGTERM)
		fmt.Println("ready")
		time.Sleep(time.Minute)
	default:
		runScripted(mode)
	}
}

// refuseInitialize makes a server modern only. The SDK takes a handshake that overtakes the probe.
func refuseInitialize(next sdkmcp.MethodHandler) sdkmcp.MethodHandler {
	return func(ctx context.Context, method string, req sdkmcp.Request) (sdkmcp.Result, error) {
		if method == "initialize" {
			return nil, errors.New("only 2026-07-28 is spoken here")
		}
		return next(ctx, method, req)
	}
}

// streamServer is a server on the official SDK for the transports that have a single stream.
func streamServer(modern bool) *sdkmcp.Server {
	version := map[bool]string{true: "2026-07-28", false: "2025-11-25"}[modern]
	s := &sdkServer{mcp: sdkmcp.NewServer(&sdkmcp.Implementation{Name: "sdk", Version: "1"}, &sdkmcp.ServerOptions{SupportedProtocolVersions: []string{version}})}
	var waiting, cancelled atomic.Int32
	s.addTool("echo", func(ctx context.Context, req *sdkmcp.CallToolRequest) error {
		if token := req.Params.GetProgressToken(); token != nil {
			return req.Session.NotifyProgress(ctx, &sdkmcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Message: string(req.Params.Arguments)})
		}
		return nil
	})
	s.addTool("wait", func(ctx context.Context, _ *sdkmcp.CallToolRequest) error {
		waiting.Add(1)
		<-ctx.Done()
		cancelled.Add(1)
		return nil
	})
	s.addTool("grow", func(context.Context, *sdkmcp.CallToolRequest) error {
		s.addTool("new", nil)
		return nil
	})
	s.addTool("report", func(_ context.Context, req *sdkmcp.CallToolRequest) error {
		req.Params.Arguments = fmt.Appendf(nil, `{"waiting":%d,"cancelled":%d}`, waiting.Load(), cancelled.Load())
		return nil
	})
	return s.mcp
}

// runScripted is a legacy server that does what SDKs don't. It takes tools and custom methods alike.
func runScripted(mode string) {
	fmt.Println("Welcome!\n" + `{"id":2,"msg":"a log line"}`)
	say := func(format string, args ...any) { fmt.Printf(`{"jsonrpc":"2.0",`+format+"}\n", args...) }
	note := func(tag string) { say(`"method":"acme/found","params":{"tag":%q}`, tag) }
	var handshake json.RawMessage
	var onCancel func()
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var m struct {
			ID, Params, Error json.RawMessage
			Method            string
		}
		var p struct {
			Name, Tag string
			Count     int
		}
		_ = json.Unmarshal(in.Bytes(), &m)
		_ = json.Unmarshal(m.Params, &p)
		answer := func() { say(`"id":%s,"result":{"pid":"%d"}`, m.ID, os.Getpid()) }
		switch strings.TrimPrefix(strings.TrimPrefix(m.Method+p.Name, "acme/"), "tools/call") {
		case "server/discover":
			if mode == "exits-on-probe" {
				os.Exit(1)
			} else if mode != "ignores-probe" {
				say(`"id":%s,"error":{"code":-32601,"message":"no"}`, m.ID)
			}
		case "initialize":
			handshake = m.Params
			say(`"id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{}}`, m.ID)
		case "notifications/initialized":
			say(`"id":"early","method":"elicitation/create","params":{"message":"early"}`)
		case "notifications/cancelled":
			if onCancel != nil {
				go onCancel()
			}
		case "", "hang":
		case "about":
			dir, _ := os.Getwd()
			about, _ := json.Marshal(map[string]any{"env": os.Environ(), "dir": dir, "args": os.Args[1:], "handshake": handshake})
			say(`"id":%s,"result":%s`, m.ID, about)
		case "search":
			for range p.Count {
				note(p.Tag)
			}
			answer()
		case "linger":
			note("started")
			onCancel = func() {
				for ; ; time.Sleep(time.Millisecond) {
					note("late")
				}
			}
		case "haunt":
			note("started")
			onCancel = func() {
				say(`"id":"late","method":"elicitation/create","params":{"message":"late"}`)
				note("late")
			}
		case "poke":
			note("poked")
		case "question":
			say(`"id":"q","method":"elicitation/create","params":{"message":"mine"}`)
		case "null":
			say(`"id":%s,"result":null`, m.ID)
		case "hold":
			note("started")
		case "ask":
			say(`"id":"q","method":%q,"params":{"message":"mine"}`, p.Tag)
			for in.Scan() && !strings.Contains(in.Text(), `"id":"q"`) {
				continue
			}
			say(`"id":%s,"result":{"reply":%s}`, m.ID, in.Bytes())
		case "batch":
			fmt.Printf(`[{"jsonrpc":"2.0","method":"acme/found"},{"jsonrpc":"2.0","id":%s,"result":{"text":"%s"}}]`+"\n", m.ID, "caf\xe9")
		case "garble":
			say(`"id":%s,"result":{"a":nope}`, m.ID)
		case "big":
			fmt.Printf(`{"result":{"text":"%s"},"jsonrpc":"2.0","id":%s}`+"\n", strings.Repeat("x", p.Count), m.ID)
		case "noise":
			fmt.Println(strings.Repeat("x", 5<<20))
			fmt.Fprint(os.Stderr, strings.Repeat("flood\n", 100_000), strings.Repeat("y", 1<<20), "\n")
			answer()
		case "die":
			runChild("crash")
		case "deafen":
			answer()
			time.Sleep(time.Minute)
		case "fork":
			cmd := exec.Command(os.Args[0])
			cmd.Env, cmd.Stderr = []string{"CHILD_MODE=stubborn"}, os.Stderr
			out, _ := cmd.StdoutPipe()
			_ = cmd.Start()
			_, _ = out.Read(make([]byte, 16))
			say(`"id":%s,"result":{"pid":"%d"}`, m.ID, cmd.Process.Pid)
		default:
			answer()
		}
	}
}
