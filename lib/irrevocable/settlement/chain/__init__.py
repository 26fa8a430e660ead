"""What nodes say about transactions: JSON-RPC replies of EVM chains and Bitcoin, decoded into integer base units."""
