package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

func TestAnnouncementBeforeTheWatcherHasItsSessionIsNoClientsOwn(t *testing.T) {
	announce, heard := make(chan struct{}), make(chan struct{}, 1)
	s := withStream(t, func(w http.ResponseWriter, r *http.Request) {
		stream(w)
		<-announce
		stream(w, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		<-r.Context().Done()
	}, answerEmpty)
	client := acquire(t, newPool(t, pool.Options{OnNotice: func(string, upstream.Notice) { heard <- struct{}{} }}), s).MCP["up"].(*mcp.Client)
	call := custom("x", "{}")
	call.Client = mcp.CatalogClient
	mustCall(t, client, call) // it opens the session that the watcher will take
	close(announce)
	<-heard
	if client.OwnChanges(upstream.Owner{}) == 0 {
		t.Fatal("the announcement did not come before the watcher")
	}
	tried, stop := client.Watch()
	defer stop()
	<-tried
	if n := client.OwnChanges(upstream.Owner{}); n != 0 {
		t.Errorf("anonymous clients still have %d changes of their own", n)
	}
}

func TestChangeForOneSetOfQuestionsIsAnnounced(t *testing.T) {
	servers, heard := make(chan *sdk.Server, 8), make(chan upstream.Notice, 8)
	add := func(server *sdk.Server, name string) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	}
	var sessions atomic.Int64
	s := spec("mcp", serve(t, sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		server := sdk.NewServer(&sdk.Implementation{Name: "s", Version: "1"}, nil)
		if r.Header.Get(protocol.HeaderSession) == "" {
			add(server, fmt.Sprint("of_session_", sessions.Add(1)))
			servers <- server
		}
		return server
	}, nil)).URL)
	s.Config.Protocol, s.WantCatalog = "legacy", true
	set := acquire(t, newPool(t, pool.Options{OnNotice: func(_ string, n upstream.Notice) { heard <- n }}), s)
	set.AwaitCatalogs(t.Context())
	lister, client := set.Listers["up"], protocol.Client{Capabilities: protocol.Raw(`{"sampling":{}}`)}
	lister.AwaitCatalogFor(t.Context(), client, time.Minute)

	var latest *sdk.Server
	for len(servers) > 0 {
		latest = <-servers
	}
	add(latest, "late")
	if n := <-heard; n.Method != protocol.NoteToolsChanged || len(lister.CatalogFor(client).Tools) != 2 || len(set.MCP["up"].Catalog().Tools) != 1 {
		t.Errorf("heard %+v, and the client has %v", n, lister.CatalogFor(client).Tools)
	}
}
