# A layer over rest.yaml, which calls the shop over TLS with HTTP/2.
upstreams:
  shop:
    url: ${{ env.HTTP2_URL }}
    tls: {ca: ca.pem}
