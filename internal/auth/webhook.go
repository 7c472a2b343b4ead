package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strings"

	"mcpproxy/config"
)

// VerifyDelivery reports whether a webhook's sender has proved that it knows the secret. It compares in constant time.
func VerifyDelivery(hook *config.Webhook, header http.Header, body []byte) bool {
	switch {
	case hook.HMACSHA256 != "":
		mac := hmac.New(sha256.New, []byte(hook.HMACSHA256))
		mac.Write(body)
		names := []string{"X-Signature", "X-Hub-Signature-256"}
		if hook.Header != "" {
			names = []string{hook.Header}
		}
		return slices.ContainsFunc(names, func(name string) bool { return hmac.Equal(decodeSignature(header.Get(name)), mac.Sum(nil)) })
	case hook.Bearer != "":
		token := Bearer(header)
		if hook.Header != "" && !strings.EqualFold(hook.Header, "Authorization") {
			token = header.Get(hook.Header)
		}
		// Hashes are of one length, so the comparison does not tell the token's.
		got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(hook.Bearer))
		return hmac.Equal(got[:], want[:])
	}
	return hook.Auth == "none"
}

// decodeSignature reads hex or base64, with or without "sha256=". It gives nil for anything else.
func decodeSignature(text string) []byte {
	text = strings.TrimPrefix(text, "sha256=")
	if sum, err := hex.DecodeString(text); err == nil {
		return sum
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		if sum, err := encoding.DecodeString(strings.TrimRight(text, "=")); err == nil {
			return sum
		}
	}
	return nil
}

// WithoutProof gives a delivery's headers less those with which it could be sent again. Some senders sign under several names.
func WithoutProof(hook *config.Webhook, header http.Header) http.Header {
	header = header.Clone()
	header.Del(hook.Header)
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name == "Authorization" || strings.Contains(name, "Signature")
	})
	return header
}
