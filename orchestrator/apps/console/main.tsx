import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queries } from './api.js';
import { App } from './app.js';
import { followLinksInPlace } from './route.js';
import { takeKeyFromUrl } from './stored-key.js';

takeKeyFromUrl();
followLinksInPlace();
// Pasting a new link over an open tab changes only the fragment, which loads nothing.
addEventListener('hashchange', () => location.reload());
createRoot(document.getElementById('root') ?? document.body).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
