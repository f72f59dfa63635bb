import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queries } from './api.js';
import { App } from './app.js';
import { followLinksInPlace } from './route.js';
import { leaveIfKeyChanged } from './stored-key.js';

// Another tab has signed in or out, or the Back button has brought this page out of the browser's cache.
for (const event of ['storage', 'pageshow']) addEventListener(event, leaveIfKeyChanged);
followLinksInPlace();
// Pasting a new link over an open tab changes only the fragment, which loads nothing.
addEventListener('hashchange', () => location.reload());
createRoot(document.getElementById('root') ?? document.body).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
