"""spamd's protocol, for spamc and mail servers: connections, requests and replies."""
