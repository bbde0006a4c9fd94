"""Who is acting, by which credential, and what they may read and do."""
