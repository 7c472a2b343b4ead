package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"
	"time"
)

// certificate is self-signed, for 127.0.0.1.
type certificate struct{ cert, key string }

func newCertificate(t *testing.T) certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return certificate{
		cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
}

// trust makes the next connection to p accept this certificate alone.
func (c certificate) trust(p *proxy) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.cert))
	p.HTTP.TLSClientConfig, p.HTTP.DisableKeepAlives = &tls.Config{RootCAs: roots}, true
}

func TestTLSAndCertificateReload(t *testing.T) {
	t.Parallel()
	old, renewed := newCertificate(t), newCertificate(t)
	p := startProxy(t, setup{
		Config: example(t, "search.yaml"),
		Files:  map[string]string{"tls.yaml": "server: {tls: {cert: tls.crt, key: tls.key}}", "tls.crt": old.cert, "tls.key": old.key},
		Args:   []string{"-c", configName, "-c", "tls.yaml"},
	})
	wantText(t, p.URL, "https://127.0.0.1:")
	old.trust(p)
	session := p.connect(t, legacy)
	p.connect(t, modern).call("acme/search", searchThree).wantResult(t, threeItems).wantNotifications(t, searchStart, searchDone)

	// Half-way through a renewal the pair does not match, and the old one must go on serving.
	p.expectLog(t, "reload failed", func() { p.replace(t, "tls.crt", renewed.cert) })
	session.call("acme/search", searchThree).wantResult(t, threeItems)

	p.expectLog(t, "reloaded", func() { p.replace(t, "tls.key", renewed.key) })
	renewed.trust(p)
	session.call("acme/search", searchThree).wantResult(t, threeItems)
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	needUnix(t)
	// The socket's path must be short, which that of t.TempDir is not everywhere.
	dir, err := os.MkdirTemp("", "e2e")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := folder(dir).path("mcp.sock")

	// A killed process leaves such a file behind.
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	must(t, err)
	stale.SetUnlinkOnClose(false)
	must(t, stale.Close())

	s := setup{Config: example(t, "search.yaml"), Args: []string{"--listen", "unix:" + socket}}
	p := startProxy(t, s)
	wantText(t, p.URL, socket)
	runCLI(t, s, "serve").wantExit(t, 1) // a live socket is not taken over

	p.URL = "http://localhost/mcp"
	p.HTTP.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	for _, e := range []era{modern, legacy} {
		p.connect(t, e).call("acme/search", searchThree).wantResult(t, threeItems).wantNotifications(t, searchStart, searchDone)
	}

	p.terminate()
	p.wait()
	if _, err := os.Stat(socket); !os.IsNotExist(err) {
		t.Errorf("the socket is left after shutdown: %v", err)
	}
}

// takenPort gives a loopback port that is held until the test ends.
func takenPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestListeningBeyondLoopbackNeedsAuth(t *testing.T) {
	t.Parallel()
	// Linux refuses a wildcard address on a port that is taken on loopback, so even a broken guard opens nothing.
	if runtime.GOOS != "linux" {
		t.Skip("this test relies on how Linux binds ports")
	}
	port := takenPort(t)
	for _, host := range []string{"0.0.0.0", "", "[::]"} {
		address := fmt.Sprintf("%s:%d", host, port)
		for _, s := range []setup{
			{Config: quirksConfig, Args: []string{"--listen", address}},
			{Config: quirksConfig, Env: []string{"MCPPROXY_SERVER__LISTEN=" + address}},
			{Config: fmt.Sprintf("server: {listen: %q}", address) + quirksConfig},
		} {
			wantText(t, runCLI(t, s, "serve").wantExit(t, 1).Stderr, address, "auth: none", "--no-auth")
		}
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	t.Parallel()
	address := fmt.Sprintf("127.0.0.1:%d", takenPort(t))
	wantText(t, runCLI(t, setup{Config: quirksConfig}, "serve", "--listen", address).wantExit(t, 1).Stderr, address)
}
