package rest

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLSConfig makes a client's settings from PEM files, any of which may be empty.
// A ca takes the place of the system's roots, unless keepSystemRoots is set.
func TLSConfig(ca, cert, key []byte, keepSystemRoots bool) (*tls.Config, error) {
	cfg := &tls.Config{}
	if len(ca) > 0 {
		cfg.RootCAs = x509.NewCertPool()
		if keepSystemRoots {
			if system, err := x509.SystemCertPool(); err == nil {
				cfg.RootCAs = system
			}
		}
		if !cfg.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("tls.ca holds no PEM certificate")
		}
	}
	if len(cert) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("tls.cert and tls.key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
