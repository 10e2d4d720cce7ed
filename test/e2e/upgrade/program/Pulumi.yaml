name: upgrade
runtime: go
