package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// StartTLS runs a server that also has a TLS address, where it demands a client certificate. The PEM file that it
// gives has one self-signed certificate and its key, which serve as the CA and for both sides.
func StartTLS(t testing.TB, lines ...string) (addr, pemFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	pemFile = filepath.Join(t.TempDir(), "redis.pem")
	must(t, os.WriteFile(pemFile, text, 0o600))
	port := FreePort(t)
	Start(t, append(lines, "tls-port "+port, fmt.Sprintf("tls-cert-file %[1]q\ntls-key-file %[1]q\ntls-ca-cert-file %[1]q", pemFile))...)
	return "127.0.0.1:" + port, pemFile
}
