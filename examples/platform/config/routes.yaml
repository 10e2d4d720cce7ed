# Each upstream names the variable that holds its address.
routes:
  - {prefix: /admin, upstream: ADMIN_URL}
  - {prefix: /login, upstream: SESSIONS_URL}
  - {prefix: /, upstream: STOREFRONT_URL}
