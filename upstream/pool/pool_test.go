package pool

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMutualTLS(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	file := func(kind string, der []byte) config.File {
		return config.File{Data: pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})}
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(file("CERTIFICATE", der).Data)
	server.StartTLS()
	t.Cleanup(server.Close)

	// One pool holds all three, so each must have got a service of its own.
	pool, ca := New(Options{}), file("CERTIFICATE", server.Certificate().Raw)
	t.Cleanup(pool.Close)
	for i, settings := range []*config.UpstreamTLS{nil, {CA: ca}, {CA: ca, Cert: file("CERTIFICATE", der), Key: file("PRIVATE KEY", keyDER)}} {
		set, err := pool.Acquire([]upstream.Spec{{Name: "up", Config: &config.Upstream{Type: "http", URL: server.URL, TLS: settings}}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := set.HTTP["up"].Do(t.Context(), &upstream.HTTPRequest{Method: "GET"}); (err == nil) != (i == 2) {
			t.Errorf("settings %d: %v", i, err)
		}
	}
}

func TestDryRunStartsNothing(t *testing.T) {
	var shown string
	set, err := DryRun([]upstream.Spec{{Name: "up", Config: &config.Upstream{Type: "mcp", Command: "no-such-program"}}}, "1", func(request string) { shown += request })
	if err != nil {
		t.Fatal(err)
	}
	if _, err := set.MCP["up"].Call(t.Context(), &upstream.Call{Method: "acme/pid"}); !errors.Is(err, errDryRun) || !strings.Contains(shown, `"method":"acme/pid"`) {
		t.Errorf("got %v, and was shown %q", err, shown)
	}
}
