package e2e

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// serveREST runs a service until the test ends, and gives its URL.
func serveREST(t testing.TB, handlers map[string]http.HandlerFunc) string {
	mux := http.NewServeMux()
	for pattern, handler := range handlers {
		mux.Handle(pattern, handler)
	}
	service := httptest.NewServer(mux)
	t.Cleanup(service.Close)
	return service.URL
}

func sendJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func TestTicketsExample(t *testing.T) {
	t.Parallel()
	var pages atomic.Int64
	closing := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, status, body) }
	}
	url := serveREST(t, map[string]http.HandlerFunc{
		"GET /tickets": func(w http.ResponseWriter, r *http.Request) {
			pages.Add(1)
			sendJSON(w, http.StatusOK, map[string]string{
				"status=open":                 `{"items":[{"id":1},{"id":2}],"next_cursor":"a+b="}`,
				"status=open&cursor=a%2Bb%3D": `{"items":[],"next_cursor":"c"}`,
				"status=open&cursor=c":        `{"items":[{"id":1234567890123456789}]}`,
				"status=closed":               `{"items":[],"next_cursor":null}`,
			}[r.URL.RawQuery])
		},
		"POST /tickets/1/close": closing(http.StatusOK, `{"id":1,"status":"closed"}`),
		"POST /tickets/2/close": closing(http.StatusConflict, `{}`),
		"POST /tickets/3/close": closing(http.StatusUnprocessableEntity, `{"errors":[{"message":"too short"},{"message":"no owner"}]}`),
		"POST /tickets/4/close": closing(http.StatusInternalServerError, `{"trace":"db.go:17"}`),
	})
	c := startProxy(t, setup{Config: example(t, "tickets.yaml"), Env: []string{"TICKETS_URL=" + url}}).connect(t, modern)

	for range 2 {
		c.tool("list_tickets", `{}`).wantResult(t, `{"structuredContent":{"tickets":[{"id":1},{"id":2},{"id":1234567890123456789}]}}`)
	}
	wantEqual(t, "the number of pages fetched", pages.Load(), 3)
	c.tool("list_tickets", `{"status":"closed"}`).wantResult(t, `{"structuredContent":{"tickets":[]}}`)

	closeTicket := func(id int) reply { return c.tool("close_ticket", fmt.Sprintf(`{"id":%d,"reason":"done"}`, id)) }
	closeTicket(1).wantResult(t, `{"structuredContent":{"id":1,"status":"closed"}}`)
	closeTicket(2).wantResult(t, `{"structuredContent":{"id":2,"status":"closed"}}`)
	closeTicket(3).wantToolError(t, "too short; no owner")
	closeTicket(9).wantToolError(t, "There is no ticket 9")
	broken := closeTicket(4)
	broken.wantToolError(t, "answered 500")
	wantNoText(t, string(broken.Result), "db.go")
}

// stockService is a SOAP service whose only valid session is the one with its current number.
type stockService struct{ session, logins atomic.Int64 }

func (s *stockService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Session  string `xml:"Header>Session"`
		Password string `xml:"Body>Login>password"`
		SKU      string `xml:"Body>GetStock>sku"`
	}
	send := func(status int, body string) {
		w.Header().Set("Content-Type", "text/xml")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>%s</s:Body></s:Envelope>`, body)
	}
	fault := func(code, text string) {
		send(http.StatusInternalServerError, "<s:Fault><faultcode>s:"+code+"</faultcode><faultstring>"+text+"</faultstring></s:Fault>")
	}
	switch err := xml.NewDecoder(r.Body).Decode(&in); {
	case err != nil:
		fault("Client", "Not XML")
	case r.Header.Get("SOAPAction") == `"urn:stock/Login"` && in.Password == "p<a>&ss":
		s.logins.Add(1)
		send(http.StatusOK, fmt.Sprintf(`<LoginResponse xmlns="urn:stock"><session>session-%d</session></LoginResponse>`, s.session.Add(1)))
	case in.Session != fmt.Sprint("session-", s.session.Load()):
		fault("Client.SessionExpired", "Log in first")
	case in.SKU == "nuts & <bolts>":
		send(http.StatusOK, `<GetStockResponse xmlns="urn:stock"><level warehouse="north">7</level></GetStockResponse>`)
	case in.SKU == "none":
		send(http.StatusOK, `<GetStockResponse xmlns="urn:stock"/>`)
	case in.SKU == "crash":
		fault("Server", "NullPointerException")
	default:
		fault("Client", "Unknown article")
	}
}

func TestSOAPExample(t *testing.T) {
	t.Parallel()
	var service stockService
	url := serveREST(t, map[string]http.HandlerFunc{"POST /stock": service.ServeHTTP})
	c := startProxy(t, setup{Config: example(t, "soap.yaml"), Env: []string{"STOCK_URL=" + url + "/stock", "STOCK_PASSWORD=p<a>&ss"}}).connect(t, modern)
	const bolts, levels = `{"sku":"nuts & <bolts>"}`, `{"structuredContent":{"levels":[{"warehouse":"north","count":7}]}}`

	c.tool("get_stock", bolts).wantResult(t, levels)
	c.tool("get_stock", `{"sku":"none"}`).wantResult(t, `{"structuredContent":{"levels":[]}}`)
	c.tool("get_stock", `{"sku":"what"}`).wantToolError(t, "Unknown article")
	crash := c.tool("get_stock", `{"sku":"crash"}`)
	crash.wantToolError(t, "The stock service failed")
	wantNoText(t, string(crash.Result), "NullPointer")
	wantEqual(t, "the number of logins", service.logins.Load(), 1)

	service.session.Add(1)
	c.tool("get_stock", bolts).wantResult(t, levels)
	wantEqual(t, "the number of logins once the session has expired", service.logins.Load(), 2)
}

func TestJobsExample(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		var polls atomic.Int64
		states := []string{`{"state":"running","percent":40}`, `{"state":"running","percent":40}`, `{"state":"done","percent":100,"file":"sales.csv"}`}
		url := serveREST(t, map[string]http.HandlerFunc{
			"POST /jobs": func(w http.ResponseWriter, r *http.Request) {
				var job struct{ Report string }
				_ = json.NewDecoder(r.Body).Decode(&job)
				w.Header().Set("Location", "/jobs/"+job.Report)
				w.WriteHeader(http.StatusAccepted)
			},
			"GET /jobs/sales": func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, http.StatusOK, states[polls.Add(1)-1]) },
			"GET /jobs/huge": func(w http.ResponseWriter, _ *http.Request) {
				sendJSON(w, http.StatusOK, `{"state":"failed","percent":5,"reason":"too many rows"}`)
			},
		})
		c := startProxy(t, setup{Config: example(t, "jobs.yaml"), Env: []string{"JOBS_URL=" + url}}).connect(t, e)
		c.Header.Set("Mcp-Name", "export_report")
		c.call("tools/call", `{"name":"export_report","arguments":{"report":"sales"},"_meta":{"progressToken":"p"}}`).
			wantResult(t, `{"structuredContent":{"file":"sales.csv"}}`).
			wantNotifications(t, `{"params":{"progressToken":"p","progress":40,"total":100}}`, `{"params":{"progress":100}}`)
		c.tool("export_report", `{"report":"huge"}`).wantToolError(t, "The export failed: too many rows")
	})
}
