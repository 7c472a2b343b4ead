package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// tlsSettings holds the content of PEM files, so that a changed file makes another service.
type tlsSettings struct {
	ca, cert, key string
	systemRoots   bool
}

func (t tlsSettings) config() (*tls.Config, error) {
	cfg := &tls.Config{}
	if t.ca != "" {
		cfg.RootCAs = x509.NewCertPool()
		if t.systemRoots {
			if system, err := x509.SystemCertPool(); err == nil {
				cfg.RootCAs = system
			}
		}
		if !cfg.RootCAs.AppendCertsFromPEM([]byte(t.ca)) {
			return nil, errors.New("tls.ca holds no PEM certificate")
		}
	}
	if t.cert != "" {
		pair, err := tls.X509KeyPair([]byte(t.cert), []byte(t.key))
		if err != nil {
			return nil, fmt.Errorf("tls.cert and tls.key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// TLSConfig makes a client's settings from PEM text, for a connection that is not to an upstream.
func TLSConfig(ca, cert, key string) (*tls.Config, error) {
	return tlsSettings{ca: ca, cert: cert, key: key}.config()
}
