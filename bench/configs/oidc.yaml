# A layer that demands OpenID Connect tokens.
auth:
  oidc: {issuer: "${{ env.ISSUER_URL }}", jwks_url: "${{ env.ISSUER_URL }}/keys", audience: bench}
