# A SOAP 1.1 service with a login call and faults. STOCK_URL, STOCK_USER and STOCK_PASSWORD say how to reach it.
# A real password belongs under secrets, which are masked in logs and errors.
upstreams:
  stock:
    type: http
    url: ${{ env.STOCK_URL ?? "http://127.0.0.1:8083/StockService" }}
    auth:
      login:
        steps:
          - http:
              upstream: stock
              headers: {SOAPAction: '"urn:stock/Login"'}
              xml: |
                <s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">
                  <s:Body>
                    <Login xmlns="urn:stock">
                      <user>${{ env.STOCK_USER ?? "demo" }}</user>
                      <password>${{ env.STOCK_PASSWORD ?? "demo" }}</password>
                    </Login>
                  </s:Body>
                </s:Envelope>
          - respond: ${{ response.body.Envelope.Body.LoginResponse.session }}
        ttl: 20m
        expired: response.body.Envelope.Body.Fault.faultcode == "s:Client.SessionExpired"

tools:
  get_stock:
    description: Count an article in each warehouse
    params: {sku: string}
    steps:
      - http:
          upstream: stock
          headers: {SOAPAction: '"urn:stock/GetStock"'}
          xml: |
            <s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">
              <s:Header><Session xmlns="urn:stock">${{ login }}</Session></s:Header>
              <s:Body>
                <GetStock xmlns="urn:stock"><sku>${{ params.sku }}</sku></GetStock>
              </s:Body>
            </s:Envelope>
          idempotent: true # this POST only reads, so it may be retried
          ok_status: [500] # SOAP sends every fault with this status
          as_list: [level]
      - let: {reply: "${{ response.body.Envelope.Body }}"}
      - if: (reply.Fault.faultcode ?? "") startsWith "s:Client"
        fail: ${{ reply.Fault.faultstring }}
      - if: response.status == 500 # the text of a server's fault is not for callers
        fail: {code: 502, message: The stock service failed}
    respond:
      levels: "${{ map(reply.GetStockResponse.level ?? [], ({warehouse: #['@warehouse'], count: int(#['#text'])})) }}"

x-replies:
  login: &login
    xml: <Envelope><Body><LoginResponse><session>session-1</session></LoginResponse></Body></Envelope>

tests:
  - name: an expired session is renewed, and one level is still a list
    call: get_stock
    params: {sku: A&B}
    upstreams:
      stock:
        - *login
        - status: 500
          xml: <Envelope><Body><Fault><faultcode>s:Client.SessionExpired</faultcode></Fault></Body></Envelope>
        - xml: <Envelope><Body><LoginResponse><session>session-2</session></LoginResponse></Body></Envelope>
        - xml: <Envelope><Body><GetStockResponse><level warehouse="north">4</level></GetStockResponse></Body></Envelope>
    expect:
      result: {levels: [{warehouse: north, count: 4}]}
      that: requests[3].body contains "session-2" && requests[3].body contains "<sku>A&amp;B</sku>"
  - name: the text of a server's fault is kept from the caller
    call: get_stock
    params: {sku: A1}
    upstreams:
      stock:
        - *login
        - status: 500
          xml: <Envelope><Body><Fault><faultcode>s:Server</faultcode><faultstring>Table locked</faultstring></Fault></Body></Envelope>
    expect:
      error: {code: 502, message: The stock service failed}
