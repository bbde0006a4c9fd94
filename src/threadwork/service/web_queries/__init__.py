"""What the web app needs beyond a `Session`. Rights are checked here too; the views are no contract."""
