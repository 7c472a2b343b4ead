# A layer over rest.yaml, which calls the shop over TLS with HTTP/1.1.
upstreams:
  shop:
    url: ${{ env.HTTP1_URL }}
    tls: {ca: ca.pem}
