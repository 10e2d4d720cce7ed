apiVersion: v2
name: imported
version: 1.0.0
