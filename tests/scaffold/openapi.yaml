openapi: 3.0.3
info:
  title: Café shop
  version: 1.0
servers:
  - url: https://shop.example/public
  - url: "http://localhost:8000/{base}/"
    variables:
      base:
        default: v1
x-plain: &plain
  responses:
    200:
      description: Fine
paths:
  /health:
    get:
      <<: *plain
  /orders:
    get:
      operationId: listOrders
      parameters:
        - $ref: "#/components/parameters/Since"
        - name: country
          in: query
          required: true
          example: no
        - name: page
          in: query
          example: 2
      responses:
        "200":
          description: Some
        "204":
          description: None
        "404":
          description: Lost
    post:
      <<: *plain
  /orders/{orderId}:
    get:
      <<: *plain
      operationId: readOrder
  /menú del día:
    get:
      <<: *plain
  /me:
    get:
      <<: *plain
      security:
        - bearer: []
  /logout:
    get:
      <<: *plain
  /old:
    get:
      <<: *plain
      deprecated: true
  /feed:
    get:
      responses:
        200:
          content:
            text/event-stream: {}
components:
  parameters:
    Since:
      name: since
      in: query
      required: true
      schema:
        default: 2024-01-31
