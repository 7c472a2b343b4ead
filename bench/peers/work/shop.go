package work

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// NewHTTPClient makes a client that keeps a connection for every caller. The default keeps two, and a busy server
// would spend most of its time reconnecting.
func NewHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 90 * time.Second}}
}

// OrderArgs name an order.
type OrderArgs struct {
	ID string `json:"id"`
}

// Total is an order, reshaped.
type Total struct {
	ID    string  `json:"id"`
	Total float64 `json:"total"`
}

// ShopToken is the bearer token that the REST upstream is sent.
const ShopToken = "7c1f0b9e54d2486aa3e8f61d0c92b7a5"

// Shop is a client of the REST upstream.
type Shop struct {
	URL    string
	Client *http.Client
}

// Order fetches an order's JSON.
func (s Shop) Order(ctx context.Context, id string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/orders/"+url.PathEscape(id), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+ShopToken)
	res, err := s.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the shop answered %s", res.Status)
	}
	return io.ReadAll(res.Body)
}

// Total fetches an order and reshapes it.
func (s Shop) Total(ctx context.Context, id string) (Total, error) {
	body, err := s.Order(ctx, id)
	if err != nil {
		return Total{}, err
	}
	var order struct {
		ID    string `json:"order_id"`
		Cents int    `json:"total_cents"`
	}
	err = json.Unmarshal(body, &order)
	return Total{order.ID, float64(order.Cents) / 100}, err
}
